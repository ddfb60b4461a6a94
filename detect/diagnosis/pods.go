package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tussle/tussle/detect/fact"
	"github.com/tussle/tussle/detect/object"
	"github.com/tussle/tussle/internal/words"
)

func (q *inquiry) explainNoEndpoints() {
	if !q.cause.foreseen {
		return
	}
	selector := labels.Set(q.Service().Spec.Selector)
	switch pods := q.Backend.Pods; {
	case len(selector) == 0:
		q.Situation.Add("no-selector")
		q.Say("The Service has no selector, and no EndpointSlice gives it a ready address for that port.")
	case pods.isEmpty():
		q.Sayf("No Pod has the labels that the Service selects: %s.", selector)
		q.explainNoPods(selector)
	case !pods.Known:
		q.Sayf("The Service selects the Pods with %s.", selector)
	case q.lacksNamedPort():
		q.Situation.Add("no-named-port")
		q.Sayf("The Service's targetPort is %s, and none of its Pods has a port of that name.",
			q.servicePort().TargetPort.StrVal)
		q.showTargetPort()
	case !q.describePods():
		q.Situation.Add("stale-endpoints")
		q.Say("Its Pods are ready, and the EndpointSlices do not show that yet.")
	}
}

func (q *inquiry) explainNoPods(selector labels.Set) {
	workloads := slices.DeleteFunc(slices.Clone(q.Backend.Workloads.Items), func(w Workload) bool {
		return !selector.AsSelector().Matches(labels.Set(w.Spec.Template.Labels))
	})
	if len(workloads) == 0 && q.Backend.Workloads.Known {
		q.Situation.Add("no-workload")
		q.Sayf("No Deployment, StatefulSet or DaemonSet in %s creates such Pods.", q.address().Namespace)
		// With no workload at all, the selector is not what is wrong.
		if !q.Backend.Workloads.isEmpty() {
			by := lastWriter(&q.Service().ObjectMeta, "f:spec", "f:selector")
			q.showWritten(object.FieldID{Name: "the Service's selector"}, selector.String(), by)
		}
	}
	for _, w := range workloads {
		name := w.Kind + " " + w.Name
		failure := meta.FindStatusCondition(w.Status.Conditions, "ReplicaFailure")
		switch {
		case w.Spec.Replicas != nil && *w.Spec.Replicas == 0:
			q.Situation.Add("scaled-to-zero")
			q.Sayf("The %s is scaled to 0 replicas.", name)
			by := lastWriter(&w.ObjectMeta, "f:spec", "f:replicas")
			q.showWritten(object.FieldID{Name: "spec.replicas of " + name}, "0", by)
		case failure != nil && failure.Status == metav1.ConditionTrue:
			q.Situation.Add("pods-refused")
			q.Sayf("The %s cannot create its Pods: %s.", name, whyRefused(failure.Message))
		default:
			q.Situation.Add("pods-refused")
			q.Sayf("The %s should create the Pods, and its status does not say why it has not.", name)
		}
	}
}

func whyRefused(message string) string {
	switch complaints := ReadComplaints(message); {
	case len(complaints) == 0:
		return fact.ScreenRefusal(message, object.Plain.For("", "pods"))
	case complaints[0].Call != nil:
		return "calls to the webhook " + complaints[0].Webhook + " fail"
	default:
		return complaints[0].Webhook + complaints[0].Policy + " denies them"
	}
}

// describePods tells of those that are not ready or have restarted, and reports whether any is not ready.
func (q *inquiry) describePods() (anyUnready bool) {
	var troubles []string
	pods := map[string][]string{}
	for _, pod := range q.Backend.Pods.Items {
		trouble := whyUnready(&pod)
		anyUnready = anyUnready || trouble != ""
		if trouble = cmp.Or(trouble, restarts(&pod)); trouble != "" {
			troubles = words.AppendNew(troubles, trouble)
			pods[trouble] = append(pods[trouble], pod.Name)
		}
	}
	const most = 4
	for _, trouble := range troubles[:min(len(troubles), most)] {
		q.Sayf("%s %s: %s.", words.Agree(len(pods[trouble]), "Pod", "Pods"), words.List(pods[trouble], 3), trouble)
	}
	return anyUnready
}

// whyUnready is empty for a Pod that is ready. A container's own last words may be secret, so it gives only reasons.
func whyUnready(pod *corev1.Pod) string {
	conditions := map[corev1.PodConditionType]corev1.PodCondition{}
	for _, condition := range pod.Status.Conditions {
		conditions[condition.Type] = condition
	}
	switch scheduled := conditions[corev1.PodScheduled]; {
	case pod.DeletionTimestamp != nil:
		return "terminating"
	case conditions[corev1.PodReady].Status == corev1.ConditionTrue:
		return ""
	case pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded:
		return "ended, as " + cmp.Or(pod.Status.Reason, string(pod.Status.Phase))
	case scheduled.Status == corev1.ConditionFalse:
		const longest = 300
		message, _, _ := strings.Cut(scheduled.Message, " preemption:")
		message = words.Shorten(fact.WithoutLinks(message), longest)
		return strings.TrimRight("Pending, as "+scheduled.Reason+": "+message, ".: ")
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		switch waiting := status.State.Waiting; {
		case status.Ready:
		case waiting != nil && strings.Contains(waiting.Reason, "Image"):
			return fmt.Sprintf("the container %s waits in %s for %s", status.Name, waiting.Reason, status.Image)
		case waiting != nil:
			return fmt.Sprintf("the container %s waits in %s%s",
				status.Name, waiting.Reason, lastExit(status.LastTerminationState))
		case status.State.Terminated != nil:
			return fmt.Sprintf("the container %s has stopped%s", status.Name, lastExit(status.State))
		case status.State.Running != nil:
			return fmt.Sprintf("the container %s runs, but has not passed its readiness probe", status.Name)
		}
	}
	if pod.Spec.NodeName == "" {
		return "Pending, with no Node yet"
	}
	return "not ready, on the Node " + pod.Spec.NodeName
}

func restarts(pod *corev1.Pod) string {
	for _, status := range pod.Status.ContainerStatuses {
		if status.RestartCount > 0 {
			return fmt.Sprintf("ready, but the container %s has restarted %s%s",
				status.Name, words.Count(int(status.RestartCount), "time"), lastExit(status.LastTerminationState))
		}
	}
	return ""
}

func lastExit(state corev1.ContainerState) string {
	if state.Terminated == nil {
		return ""
	}
	return fmt.Sprintf(", and last ended as %s with exit code %d",
		cmp.Or(state.Terminated.Reason, "Error"), state.Terminated.ExitCode)
}
