# Gatekeeper on Fargate: its own namespace is exempt, and it still cannot come back.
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
        rules:
          - operations: [CREATE]
            apiGroups: ["*"]
            apiVersions: ["*"]
            resources: ["*"]
        sideEffects: None
        timeoutSeconds: 1
  - apiVersion: v1
    kind: Namespace
    metadata:
      name: gatekeeper-system
      labels: {admission.gatekeeper.sh/ignore: no-self-managing}
