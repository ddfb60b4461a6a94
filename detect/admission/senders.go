package admission

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// vitalKinds has the kind of object that each vital request carries.
var vitalKinds = map[string]string{
	"nodes": "Node", "pods": "Pod", "pods/binding": "Binding", "leases": "Lease", "namespaces": "Namespace",
	"serviceaccounts": "ServiceAccount", "serviceaccounts/token": "TokenRequest", "configmaps": "ConfigMap",
	"secrets": "Secret", "services": "Service", "endpoints": "Endpoints", "endpointslices": "EndpointSlice",
	"daemonsets": "DaemonSet", "deployments": "Deployment", "replicasets": "ReplicaSet", "roles": "Role",
	"rolebindings": "RoleBinding", "clusterroles": "ClusterRole", "clusterrolebindings": "ClusterRoleBinding",
	"certificatesigningrequests": "CertificateSigningRequest", "customresourcedefinitions": "CustomResourceDefinition",
	"apiservices": "APIService", "priorityclasses": "PriorityClass",
	"tokenreviews": "TokenReview", "subjectaccessreviews": "SubjectAccessReview",
}

// senders returns the users that may send a vital request. Where that differs by cluster, it is one unknown user.
func (h Hazard) senders() []*authenticationv1.UserInfo {
	type users = []*authenticationv1.UserInfo
	switch {
	case h.IsNewNodes(), h.Existing, h.Namespace == NodeLeaseNamespace && !h.Own, h.Resource == "serviceaccounts/token":
		return users{UserNamed("system:node:any", "system:nodes")}
	case h.Resource == "pods":
		return users{PodCreator("Deployment"), PodCreator("StatefulSet"), PodCreator("DaemonSet")}
	case h.Resource == "pods/binding":
		return users{UserNamed("system:kube-scheduler")}
	case h.Resource == "leases":
		return users{UserNamed("system:kube-controller-manager"), UserNamed("system:kube-scheduler")}
	case h.IsAPIService():
		return users{UserNamed("system:apiserver", "system:masters")}
	case h.Resource == "namespaces":
		return users{UserNamed("system:apiserver", "system:masters"), UserNamed("system:serviceaccount:kube-system:any")}
	}
	return users{nil}
}

// judgeConditions judges a vital request: it is taken if, for some operation and object, all its senders are.
// Objects has the labels of each object, which are nil if unknown.
func (e *evaluator) judgeConditions(w *Webhook, r Request, hazard Hazard, objects []labels.Set) Verdict {
	if len(w.Conditions) == 0 {
		return Verdict{Outcome: Called}
	}
	var verdict Verdict
	for _, operation := range r.Operations {
		one := r
		one.Operations = []admissionv1.OperationType{operation}
		for i := 0; i < len(objects) && w.Covers(one); i++ {
			switch found := e.judgeSenders(w, r.sketch(operation, hazard.Name, objects[i]), hazard.senders()); found.Outcome {
			case Called, Failed:
				return found
			case Unknown:
				verdict = found
			}
		}
	}
	return verdict
}

func (e *evaluator) judgeSenders(w *Webhook, a Attempt, senders []*authenticationv1.UserInfo) (verdict Verdict) {
	for i, sender := range senders {
		a.User = sender
		found := e.judge(w.Conditions, w.FailsOpen(), &a, a.Resource)
		if i > 0 && found.Outcome != verdict.Outcome {
			return Verdict{Unknown, "its matchConditions depend on which controller sends a request, which is unknown"}
		}
		verdict = found
	}
	return verdict
}
