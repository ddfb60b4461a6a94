package diagnosis

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Listed is some objects, or the lack of a right to list them.
type Listed[T any] struct {
	Items []T
	Known bool
}

func (l Listed[T]) isEmpty() bool { return l.Known && len(l.Items) == 0 }

// Backend is what the cluster shows behind a webhook's Service. The zero value is nothing known.
type Backend struct {
	// Services, Workloads and Policies have all of the namespace's, and Pods those that the Service selects.
	Services  Listed[corev1.Service]
	Slices    Listed[discoveryv1.EndpointSlice]
	Pods      Listed[corev1.Pod]
	Workloads Listed[Workload]
	Policies  Listed[networkingv1.NetworkPolicy]
}

// Workload is what Deployments, StatefulSets and DaemonSets have in common.
type Workload struct {
	metav1.PartialObjectMetadata
	Spec struct {
		Replicas *int32
		Template corev1.PodTemplateSpec
	}
	Status struct{ Conditions []metav1.Condition }
}

// Service returns the one that a webhook calls, or nil.
func (c *Case) Service() *corev1.Service {
	if c.Hook == nil || c.Hook.Service() == nil {
		return nil
	}
	isCalled := func(s corev1.Service) bool { return s.Name == c.Hook.Service().Name }
	if at := slices.IndexFunc(c.Backend.Services.Items, isCalled); at >= 0 {
		return &c.Backend.Services.Items[at]
	}
	return nil
}

// isExternalName reports whether the Service is only a DNS name, with neither ports nor endpoints to judge.
func (c *Case) isExternalName() bool {
	return c.Service() != nil && c.Service().Spec.Type == corev1.ServiceTypeExternalName
}

// servicePort returns the port of the Service that the webhook calls, or nil.
func (c *Case) servicePort() *corev1.ServicePort {
	if service := c.Service(); service != nil {
		for _, port := range service.Spec.Ports {
			if port.Port == c.Hook.port() {
				return &port
			}
		}
	}
	return nil
}

// endpoints counts the ready ones that serve the webhook's port, and gives their own port if there are any.
func (c *Case) endpoints() (ready int, port int32) {
	called := c.servicePort()
	for _, slice := range c.Backend.Slices.Items {
		serves := func(p discoveryv1.EndpointPort) bool { return called != nil && *cmp.Or(p.Name, new("")) == called.Name }
		at := slices.IndexFunc(slice.Ports, serves)
		if at < 0 {
			continue
		}
		port = *cmp.Or(slice.Ports[at].Port, &port)
		for _, endpoint := range slice.Endpoints {
			// The API takes an endpoint that does not say as ready.
			if *cmp.Or(endpoint.Conditions.Ready, new(true)) {
				ready++
			}
		}
	}
	return ready, port
}

// containerPort is the one that calls arrive at, or zero if that is unknown.
func (c *Case) containerPort() int32 {
	_, port := c.endpoints()
	if called := c.servicePort(); port == 0 && called != nil && called.TargetPort.Type == intstr.Int {
		return cmp.Or(called.TargetPort.IntVal, called.Port)
	}
	return port
}

// serviceError returns the error with which the apiserver would now give up before it dials, in its own words and
// order. It is empty if there is none, and known is false if the cluster does not show.
func (c *Case) serviceError() (message string, known bool) {
	if c.Hook == nil || c.Hook.Service() == nil || !c.Backend.Services.Known {
		return "", false
	}
	ready, _ := c.endpoints()
	switch service := c.Service(); {
	case service == nil:
		return fmt.Sprintf("service %q not found", c.Hook.Service().Name), true
	case c.isExternalName():
		return "", true
	case c.servicePort() == nil:
		return fmt.Sprintf("no service port %d found for service %q", c.Hook.port(), service.Name), true
	case c.Backend.Slices.Known && ready == 0:
		return fmt.Sprintf("no endpoints available for service %q", service.Name), true
	}
	return "", c.Backend.Slices.Known
}
