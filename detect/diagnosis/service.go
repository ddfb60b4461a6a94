package diagnosis

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/detect/rule/outage"
	"github.com/tussle/tussle/internal/words"
)

func (q *inquiry) explainNoService() {
	if !q.cause.foreseen {
		q.Say("Either the webhook configuration was left behind when its Service was removed, or it names the wrong Service.")
		return
	}
	namespace := q.address().Namespace
	var others []string
	for _, service := range q.Backend.Services.Items {
		others = append(others, service.Name)
	}
	switch _, exists := q.Case.Namespaces[namespace]; {
	case q.Case.Namespaces != nil && !exists:
		q.Sayf("The namespace %s does not exist either, so the product was likely uninstalled.", namespace)
	case q.isUninstalled():
		q.Sayf("The namespace %s has no Service and no workload, so the product was likely uninstalled.", namespace)
	case len(others) > 0:
		q.Sayf("The namespace %s has only the %s %s.", namespace,
			words.Agree(len(others), "Service", "Services"), words.List(others, 6))
	}
	q.show(object.Service, "name")
}

func (q *inquiry) explainNoPort() {
	service := q.Service()
	if service == nil {
		q.Say("clientConfig.service.port, which is 443 unless it is set, must be a port of the Service itself.")
		return
	}
	var ports []string
	for _, port := range service.Spec.Ports {
		ports = append(ports, fmt.Sprint(port.Port))
	}
	if len(ports) == 0 {
		q.Say("The Service has no ports.")
	} else {
		q.Sayf("The Service has only the %s %s.", words.Agree(len(ports), "port", "ports"), words.List(ports, 8))
	}
	for _, port := range service.Spec.Ports {
		if port.TargetPort.IntVal == q.Hook.port() {
			q.Sayf("%d is a targetPort. The webhook should call the Service's port %d instead.",
				q.Hook.port(), port.Port)
		}
	}
	if by := lastWriter(&service.ObjectMeta, "f:spec", "f:ports"); by.manager != "" {
		q.Sayf("The Service's ports were last written by %s.", by)
	}
	q.show(object.Service, "port")
}

// explainTargetPort is for a connection that arrives where no webhook is served.
func (q *inquiry) explainTargetPort() {
	port := q.containerPort()
	if q.Hook != nil && q.Hook.Service() == nil {
		q.show(object.URL)
	}
	if port == 0 {
		return
	}
	q.Sayf("The Service sends calls on to the container's port %d.", port)
	var declared []string
	for _, p := range q.declaredPorts() {
		declared = words.AppendNew(declared, fmt.Sprint(p.ContainerPort))
		if p.ContainerPort == port && p.Name != "" && q.cause.is(outage.PlainHTTP) {
			q.Sayf("In its Pods, that port is named %s.", p.Name)
		}
	}
	isUndeclared := len(declared) > 0 && !slices.Contains(declared, fmt.Sprint(port))
	if isUndeclared {
		q.Sayf("Its Pods declare only %s, so the targetPort is likely wrong.", words.List(declared, 6))
	}
	if isUndeclared || q.cause.is(outage.PlainHTTP) {
		q.showTargetPort()
	}
	q.describePods()
}

func (q *inquiry) declaredPorts() (ports []corev1.ContainerPort) {
	for _, pod := range q.Backend.Pods.Items {
		for _, container := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
			ports = append(ports, container.Ports...)
		}
	}
	return ports
}

// lacksNamedPort reports whether the targetPort is a name that no Pod has, which leaves it without endpoints.
func (q *inquiry) lacksNamedPort() bool {
	target := q.servicePort().TargetPort
	isNamed := func(p corev1.ContainerPort) bool { return p.Name == target.StrVal }
	return target.Type == intstr.String && !slices.ContainsFunc(q.declaredPorts(), isNamed)
}

func (q *inquiry) showTargetPort() {
	port := q.servicePort()
	item := fmt.Sprintf(`k:{"port":%d,"protocol":"TCP"}`, port.Port)
	by := lastWriter(&q.Service().ObjectMeta, "f:spec", "f:ports", item, "f:targetPort")
	q.showWritten(object.FieldID{Name: "the Service's targetPort"}, port.TargetPort.String(), by)
}

func (q *inquiry) explainPath() {
	q.Say("The network and TLS work: the backend answered, with 404.")
	if q.Hook == nil {
		return
	}
	if q.Hook.Service() == nil {
		q.show(object.URL)
		return
	}
	var images []string
	for _, pod := range q.Backend.Pods.Items {
		for _, container := range pod.Spec.Containers {
			images = words.AppendNew(images, container.Image)
		}
	}
	q.Sayf("The path is %s.", q.Hook.path())
	if len(images) > 0 {
		q.Sayf("The Service's Pods run %s.", words.List(images, 4))
	}
	q.show(object.Service, "path")
}
