package diagnosis

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tussle/tussle/detect/admission"
	"github.com/tussle/tussle/detect/rule/outage"
	"github.com/tussle/tussle/internal/words"
)

// kubeletPort is open to the control plane on every platform.
const kubeletPort = 10250

var platformMarks = []struct {
	platform admission.Platform
	marks    []string
}{
	{admission.GKE, []string{"-gke.", ".gke.goog", "cloud.google.com/gke-"}},
	{admission.EKS, []string{"-eks-", ".eks.amazonaws.com", "eks.amazonaws.com/"}},
	{admission.AKS, []string{".azmk8s.io", "kubernetes.azure.com/"}},
}

// PlatformOf recognises a managed cluster by its version, its address or the keys of a Node's labels.
func PlatformOf(clues ...string) admission.Platform {
	text := strings.Join(clues, " ")
	for _, known := range platformMarks {
		if slices.ContainsFunc(known.marks, func(mark string) bool { return strings.Contains(text, mark) }) {
			return known.platform
		}
	}
	return ""
}

// explainNetwork is for a call that got no answer.
func (q *inquiry) explainNetwork() {
	message := q.cause.call.Message
	switch {
	case !q.cause.is(outage.TimedOut):
	case strings.Contains(message, "dial tcp") || strings.Contains(message, "waiting for connection"):
		q.Say("No connection was made in time, which points to the network and not to a slow backend.")
	default:
		q.Say("This error can mean a slow backend or dropped packets. " +
			"If the backend's log shows no request, the network is at fault.")
	}
	if q.Hook != nil && q.Hook.Spec.TimeoutSeconds != nil && q.cause.is(outage.TimedOut) {
		q.Sayf("Each call times out after %d s.", *q.Hook.Spec.TimeoutSeconds)
	}
	if q.cause.is("on-control-plane") {
		return
	}
	if q.address().Service == "" || q.isExternalName() {
		q.Say("The control plane dials that host from its own network, which may not reach every host that Pods can.")
		return
	}
	port := q.containerPort()
	if port == 0 {
		q.Situation.Fill("{port}", "TARGET_PORT")
		q.Situation.Fill("{tcp port}", "the Service's targetPort")
		q.Say("A firewall must allow the container's port (the Service's targetPort), not the port in the error.")
	} else {
		q.Situation.Fill("{port}", fmt.Sprint(port))
		q.Situation.Fill("{tcp port}", fmt.Sprint("TCP port ", port))
		q.Sayf("Calls arrive at the container's port %d, so a firewall must allow that port.", port)
	}
	if ready, _ := q.endpoints(); ready > 0 {
		q.Sayf("The Service has %s.", words.Count(ready, "ready endpoint"))
	}
	q.describePods()
	q.explainPolicies(port)
	switch {
	case q.Platform == admission.GKE && (port == 443 || port == kubeletPort):
		q.Say("GKE's own firewall rule allows that port, unless it was removed or overridden.")
	case q.Platform == "":
		q.Situation.Add("firewall")
	default:
		q.Situation.Add("firewall-" + string(q.Platform))
	}
}

// explainPolicies names the NetworkPolicies that isolate a Pod, unless one of them opens the port to any address.
func (q *inquiry) explainPolicies(port int32) {
	var isolating []string
	var opensToSome bool
	for _, pod := range q.Backend.Pods.Items {
		var names []string
		var isOpen bool
		for _, policy := range q.Backend.Policies.Items {
			if !isolates(&policy, &pod) {
				continue
			}
			names = append(names, policy.Name)
			for _, rule := range policy.Spec.Ingress {
				hasPort := len(rule.Ports) == 0 || slices.ContainsFunc(rule.Ports, q.covers(port))
				isOpen = isOpen || hasPort && (len(rule.From) == 0 || slices.ContainsFunc(rule.From, isAnyAddress))
				opensToSome = opensToSome || hasPort
			}
		}
		if !isOpen {
			isolating = words.AppendNew(isolating, names...)
		}
	}
	if len(isolating) == 0 {
		return
	}
	q.Situation.Add("network-policy")
	admits := fmt.Sprintf("no rule allows port %d", port)
	if opensToSome {
		admits = fmt.Sprintf("port %d is open only to some sources, which may not include the control plane", port)
	}
	q.Sayf("The %s %s %s its Pods, and %s.", words.Agree(len(isolating), "NetworkPolicy", "NetworkPolicies"),
		words.List(isolating, 4), words.Agree(len(isolating), "isolates", "isolate"), admits)
}

func isolates(policy *networkingv1.NetworkPolicy, pod *corev1.Pod) bool {
	selector, err := metav1.LabelSelectorAsSelector(&policy.Spec.PodSelector)
	types := policy.Spec.PolicyTypes
	return err == nil && !pod.Spec.HostNetwork && selector.Matches(labels.Set(pod.Labels)) &&
		(len(types) == 0 || slices.Contains(types, networkingv1.PolicyTypeIngress))
}

func isAnyAddress(peer networkingv1.NetworkPolicyPeer) bool {
	return peer.IPBlock != nil && strings.HasSuffix(peer.IPBlock.CIDR, "/0") && len(peer.IPBlock.Except) == 0
}

func (q *inquiry) covers(port int32) func(networkingv1.NetworkPolicyPort) bool {
	return func(p networkingv1.NetworkPolicyPort) bool {
		isNamed := func(d corev1.ContainerPort) bool { return d.ContainerPort == port && d.Name == p.Port.StrVal }
		switch {
		case p.Protocol != nil && *p.Protocol != corev1.ProtocolTCP:
			return false
		case p.Port == nil:
			return true
		case p.Port.StrVal != "":
			return slices.ContainsFunc(q.declaredPorts(), isNamed)
		}
		return p.Port.IntVal == port || p.EndPort != nil && p.Port.IntVal <= port && port <= *p.EndPort
	}
}
