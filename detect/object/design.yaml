# What takes turns, or is written all the time, by design. The first entry that fits decides.
#
# role:
#   routine  is never part of a finding.
#   busy     is never a hot loop or a conflict storm, but may be one side of a fight.
#   asked    is a field that one writer sets and another clears. Only setting it again at once is a revert.
#   handed   is the same, but setting it again soon is a revert too, if it was cleared at once.
#   remade   is never a fight, but may be a hot loop.
#   gauge    goes up and down in one writer's hands. Only a round within seconds is that writer's fight or loop.
#   scaled   is a gauge in the hands of an HPA, which leaves it to others to scale to zero and back.
#
# An entry with "fields" is about changes to those, and any other about whole writes. Without "resources" it covers all
# that --resources adds. "writers" are users or, for a watch of the API, which has none, "manager:NAME". A * is any text.

# Leases, heartbeats and status ConfigMaps.
- {role: routine, resources: [leases, events, events.events.k8s.io]}
- role: routine
  resources: [configmaps, endpoints]
  names: ["*-status", "*leader*", "*-lock", "*election*", "*heartbeat*", "*-lease", kube-controller-manager,
    kube-scheduler, gke-common-webhook-lock, cluster-kubestore, clustermetrics, "*-cluster-config-map"]
- role: routine
  fields: ["*.lastHeartbeatTime", "*.lastProbeTime", "*.renewTime", "metadata.annotations[*/leader]"]
- role: routine # Patroni's leader key
  resources: [configmaps, endpoints]
  fields: ["metadata.annotations[renewTime]", "metadata.annotations[optime]", "metadata.annotations[slots]"]

# Long work reports how far it has got, as often as every second.
- {role: routine, fields: [status.progress]}
- role: busy
  resources: [backups.velero.io, restores.velero.io, podvolumebackups.velero.io, podvolumerestores.velero.io,
    datauploads.velero.io, datadownloads.velero.io]

# Kubernetes' own controllers on status, endpoints, quotas and taints.
- role: routine
  subresource: status
  resources: [all]
  writers: &kubernetes
    - system:apiserver
    - system:kube-controller-manager
    - system:kube-scheduler
    - system:node:*
    - system:serviceaccount:kube-system:attachdetach-controller
    - system:serviceaccount:kube-system:certificate-controller
    - system:serviceaccount:kube-system:cronjob-controller
    - system:serviceaccount:kube-system:daemon-set-controller
    - system:serviceaccount:kube-system:deployment-controller
    - system:serviceaccount:kube-system:disruption-controller
    - system:serviceaccount:kube-system:endpoint-controller
    - system:serviceaccount:kube-system:endpointslice*-controller
    - system:serviceaccount:kube-system:expand-controller
    - system:serviceaccount:kube-system:generic-garbage-collector
    - system:serviceaccount:kube-system:horizontal-pod-autoscaler
    - system:serviceaccount:kube-system:job-controller
    - system:serviceaccount:kube-system:namespace-controller
    - system:serviceaccount:kube-system:node-controller
    - system:serviceaccount:kube-system:persistent-volume-binder
    - system:serviceaccount:kube-system:pod-garbage-collector
    - system:serviceaccount:kube-system:pv*-protection-controller
    - system:serviceaccount:kube-system:replicaset-controller
    - system:serviceaccount:kube-system:replication-controller
    - system:serviceaccount:kube-system:resource-claim-controller
    - system:serviceaccount:kube-system:resourcequota-controller
    - system:serviceaccount:kube-system:route-controller
    - system:serviceaccount:kube-system:statefulset-controller
    - system:serviceaccount:kube-system:ttl*-controller
    - system:serviceaccount:kube-system:validatingadmissionpolicy-status-controller
    - manager:kube-apiserver
    - manager:kube-controller-manager
    - manager:kube-scheduler
    - manager:kubelet
    - manager:k3s
- role: routine
  resources: [endpoints, endpointslices, resourcequotas, nodes, pods, replicasets, controllerrevisions, namespaces,
    csinodes, volumeattachments, resourceclaims]
  writers: *kubernetes
- {role: routine, resources: [all], fields: [status], writers: *kubernetes}
- {role: routine, resources: [deployments], fields: ["metadata.annotations[deployment.kubernetes.io/*]"]}

# A GitOps tool goes through the same status at each sync. Any fight shows on the object that it syncs.
- role: routine
  resources: &argo [applications.argoproj.io, applicationsets.argoproj.io]
  fields: [status, operation, "metadata.annotations[argocd.argoproj.io/refresh]", "metadata.annotations[*notified*]"]
- {role: busy, resources: *argo, writers: ["*application*-controller"]}
- role: routine
  subresource: status
  resources: [kustomizations.kustomize.toolkit.fluxcd.io, helmreleases.helm.toolkit.fluxcd.io,
    gitrepositories.source.toolkit.fluxcd.io, ocirepositories.source.toolkit.fluxcd.io, buckets.source.toolkit.fluxcd.io,
    helmrepositories.source.toolkit.fluxcd.io, helmcharts.source.toolkit.fluxcd.io,
    imagerepositories.image.toolkit.fluxcd.io, imagepolicies.image.toolkit.fluxcd.io,
    imageupdateautomations.image.toolkit.fluxcd.io]

# Agents report on a Node and its Pods as often as they like, and each has conditions of its own.
- {role: routine, resources: [nodes], fields: ["status.conditions[Ready]"]}
- {role: busy, resources: [nodes, pods], subresource: status}

# An autoscaler moves replicas, and a controller makes a Job's or a StatefulSet's Pods again.
- {role: busy, subresource: scale}
- {role: busy, writers: *kubernetes}
- {role: routine, resources: [pods, jobs], fields: [existence], writers: *kubernetes}
- {role: remade, resources: [pods, jobs], fields: [existence]}
- {role: scaled, fields: [spec.replicas], writers: *kubernetes}
- {role: gauge, fields: [spec.replicas]}

# One asks and another answers, or one makes and another clears away.
- role: asked
  fields: [operation, "metadata.annotations[*refresh*]", "metadata.annotations[*reconcile*]",
    "metadata.annotations[*sync*]", "metadata.annotations[*operation*]"]
- {role: asked, resources: [nodes], fields: [metadata.annotations, metadata.labels]}
- role: handed
  fields: [existence, metadata.finalizers, spec.taints, spec.unschedulable, spec.suspend, spec.paused, spec.claimRef]
