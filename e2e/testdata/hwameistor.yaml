apiVersion: hwameistor.io/v1alpha1
kind: Cluster
metadata:
  name: hwameistor-cluster
spec:
  admissionController: {failurePolicy: Ignore}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: hwameistor-admission-mutate
webhooks:
  - name: hwameistor.io.mutate-hook
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    clientConfig:
      service: {namespace: hwameistor, name: hwameistor-admission-controller, path: /admit}
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
