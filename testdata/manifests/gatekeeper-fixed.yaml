# gatekeeper.yaml with the advised fix, which keeps failurePolicy: Fail.
apiVersion: v1
kind: List
items:
  - apiVersion: admissionregistration.k8s.io/v1
    kind: MutatingWebhookConfiguration
    metadata:
      name: gatekeeper-mutating-webhook-configuration
    webhooks:
      - name: mutation.gatekeeper.sh
        admissionReviewVersions: [v1]
        clientConfig:
          service: {namespace: gatekeeper-system, name: gatekeeper-webhook-service, path: /v1/mutate}
        failurePolicy: Fail
        namespaceSelector:
          matchExpressions:
            - {key: admission.gatekeeper.sh/ignore, operator: DoesNotExist}
            - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kube-node-lease, gatekeeper-system]}
        rules:
          - operations: [CREATE]
            apiGroups: ["*"]
            apiVersions: ["*"]
            resources: ["*"]
            scope: Namespaced
        sideEffects: None
        timeoutSeconds: 1
  - apiVersion: v1
    kind: Namespace
    metadata:
      name: gatekeeper-system
      labels: {admission.gatekeeper.sh/ignore: no-self-managing}
