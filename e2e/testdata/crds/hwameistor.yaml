# A stand-in with the real resource's names and no schema.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusters.hwameistor.io
spec:
  group: hwameistor.io
  scope: Cluster
  names: {kind: Cluster, plural: clusters}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
