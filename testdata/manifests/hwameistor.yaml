# HwameiStor: the Cluster resource says Fail, and the webhook stays at Ignore.
apiVersion: hwameistor.io/v1alpha1
kind: Cluster
metadata:
  name: hwameistor-cluster
spec:
  admissionController:
    failurePolicy: Fail
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: hwameistor-admission-mutate
webhooks:
  - name: hwameistor.io.mutate-hook
    admissionReviewVersions: [v1]
    clientConfig:
      service: {namespace: hwameistor, name: hwameistor-admission-controller, path: /admit}
    failurePolicy: Ignore
    namespaceSelector:
      matchExpressions:
        - {key: hwameistor.io/webhook, operator: NotIn, values: [ignore]}
    rules:
      - operations: [CREATE]
        apiGroups: [apps, ""]
        apiVersions: ["*"]
        resources: [pods]
    sideEffects: None
