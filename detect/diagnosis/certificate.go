package diagnosis

import (
	"cmp"
	"crypto/x509"
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tussle/tussle/detect/admission"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/detect/rule/outage"
	"github.com/tussle/tussle/internal/words"
)

// The annotations that ask an injector for a CA.
const (
	fromCertificate = "cert-manager.io/inject-ca-from"
	fromSecret      = "cert-manager.io/inject-ca-from-secret"
	fromOpenShift   = "service.beta.openshift.io/inject-cabundle"
)

// Certificate is cert-manager's.
type Certificate struct {
	Spec   struct{ DNSNames []string }
	Status struct {
		NotAfter   metav1.Time
		Conditions []metav1.Condition
	}
}

// CertificateName returns the Certificate whose CA cert-manager is asked to inject, if there is one.
func (h *Hook) CertificateName() (namespace, name string, named bool) {
	return strings.Cut(h.Meta.Annotations[fromCertificate], "/")
}

// bundleError returns the error that the caBundle is bound to cause, in the apiserver's words, or nothing.
func (c *Case) bundleError() string {
	bundle := c.Hook.Spec.ClientConfig.CABundle
	switch ca := admission.LastCA(c.Hook.Part); {
	case len(bundle) > 0 && !x509.NewCertPool().AppendCertsFromPEM(bundle):
		return "unable to load root certificates"
	case ca != nil && c.Now.After(ca.NotAfter):
		return "x509: certificate has expired"
	// The system's roots, which stand in for an empty bundle, sign for no name within a cluster.
	case len(bundle) == 0 && c.Service() != nil && !c.isExternalName():
		return "x509: certificate signed by unknown authority"
	}
	return ""
}

func (q *inquiry) explainCertificate() {
	if q.Complaint != nil && q.Complaint.certificate != "" {
		told := q.Complaint.certificate
		if q.cause.is(outage.WrongName) {
			told += q.dialledName()
		}
		q.Say("The error says that the " + told + ".")
	}
	if q.cause.Clue != "" {
		q.Say(q.cause.Clue)
	}
	if q.cause.is(outage.WrongName) && q.answersAsKubelet() {
		q.Situation.Add(outage.KubeletPort)
		if port := q.containerPort(); port != 0 && port != kubeletPort {
			q.Sayf("Calls now go to port %d, not to the kubelet's. Either the error is out of date, or the backend "+
				"serves a certificate for its Node's name.", port)
		}
		return
	}
	if q.Hook == nil {
		if strings.Contains(q.cause.call.Message, "unknown authority") && !q.cause.is(outage.WeakSignature) {
			q.Say("caBundle is empty, or does not have the CA that signed the backend's certificate.")
		}
		return
	}
	bundle := q.Hook.Spec.ClientConfig.CABundle
	isUnreadable := len(bundle) > 0 && admission.LastCA(q.Hook.Part) == nil
	if isUnreadable && !q.cause.is(outage.EmptyCA) {
		q.Say("caBundle holds no certificate in PEM form. A bundle that is encoded in base64 twice looks like that.")
	}
	switch {
	case q.cause.is(outage.WrongName):
		if by := lastWriter(q.Hook.Meta, q.Hook.managedPath(q.Hook.addressField(), nil)...); by.manager != "" {
			q.Sayf("caBundle is not at fault. The name that the apiserver connects to was last written by %s.", by)
		}
	case isUnreadable || q.cause.is(outage.EmptyCA, "wrong-ca", outage.ExpiredCA):
		q.show(object.CABundle)
	}
	q.explainInjector()
}

// dialledName is that which the serving certificate must have.
func (q *inquiry) dialledName() string {
	if a := q.address(); a.Service != "" {
		return a.Service + "." + a.Namespace + ".svc"
	}
	return cmp.Or((&url.URL{Host: q.address().Host}).Hostname(), "the name that the apiserver connects to")
}

func (q *inquiry) answersAsKubelet() bool {
	return q.cause.is(outage.KubeletPort) ||
		q.containerPort() == kubeletPort && slices.ContainsFunc(q.Backend.Pods.Items, func(pod corev1.Pod) bool {
			return strings.HasPrefix(pod.Spec.NodeName, "fargate-")
		})
}

func (q *inquiry) explainInjector() {
	notes := q.Hook.Meta.Annotations
	lacksCA := q.cause.is(outage.BadTLS, outage.ExpiredCA) && !q.cause.is(outage.WeakSignature)
	switch {
	case notes[fromCertificate] != "":
		q.explainCertManager(words.Shorten(notes[fromCertificate], words.MaxName), lacksCA)
	case !lacksCA:
	case notes[fromSecret] != "":
		q.Sayf("cert-manager's cainjector should copy the CA from the Secret %s. It does so only if that Secret has the "+
			"annotation cert-manager.io/allow-direct-injection.", words.Shorten(notes[fromSecret], words.MaxName))
	case notes[fromOpenShift] == "true":
		q.Say("OpenShift's service-ca operator should inject its CA. " +
			"That CA verifies only certificates that the operator has issued.")
	default:
		q.Say("No annotation asks an injector for a CA, so the manifest, a job or the product itself has to write it.")
	}
}

func (q *inquiry) explainCertManager(name string, lacksCA bool) {
	q.Sayf("cert-manager's cainjector should inject the CA of the Certificate %s.", name)
	if q.Certificate.isEmpty() {
		q.Situation.Add("no-certificate")
		q.Say("That Certificate does not exist, or cert-manager is not installed.")
	}
	for _, certificate := range q.Certificate.Items {
		ready := meta.FindStatusCondition(certificate.Status.Conditions, "Ready")
		ready = cmp.Or(ready, &metav1.Condition{Reason: "no status"})
		dialled := q.dialledName()
		switch names, until := certificate.Spec.DNSNames, certificate.Status.NotAfter; {
		case ready.Status != metav1.ConditionTrue:
			q.Situation.Add("certificate-unready")
			q.Sayf("That Certificate is not ready: %s.", cmp.Or(ready.Reason, "no reason is given"))
		case q.cause.is(outage.WrongName) && q.address().Service != "" && !slices.Contains(names, dialled):
			q.Sayf("Its dnsNames are %s, and do not include %s.", cmp.Or(words.List(names, 4), "empty"), dialled)
		case q.cause.is("expired-serving") && until.After(q.Now):
			q.Situation.Add("stale-certificate")
			q.Sayf("It has been renewed until %s, so the backend still serves an old one.", until.UTC().Format(time.DateOnly))
		case lacksCA && !q.cause.is("wrong-ca"):
			q.Say("That Certificate is ready, so either the cainjector is not running, or something overwrites what it injects.")
		default:
			q.Say("That Certificate is ready.")
		}
	}
}
