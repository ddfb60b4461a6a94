# Fights and loops over ordinary objects. These have the traits "ordinary" and "of-RESOURCE".
products:
  # In a watch of the API the HPA has no name but the controller manager's.
  - {name: autoscaler, managers: [horizontal-pod-autoscaler, keda, keda-operator]}
  - {name: hpa, managers: [horizontal-pod-autoscaler]}
  - {name: keda-operator, managers: [keda, keda-operator]}
  - {name: controller-manager, managers: [kube-controller-manager]}
  - {name: kubelet, managers: [kubelet]}
  - {name: aggregator, managers: [clusterrole-aggregation-controller]}
  - {name: kubectl, managers: [kubectl, kubectl-client-side-apply]}

remedies:
  - topic: fix
    kinds: [hot-loop]
    when: [replicaset-flood]
    text: >-
      Take replicasets out of the rules of the webhook or policy that changes them, and have it change Pods or
      Deployments instead. The controller then settles on one more ReplicaSet, and removes those past
      revisionHistoryLimit. Cost: the Pods roll once more.
  - topic: fix
    kinds: [hot-loop, oscillation]
    when: [mutated]
    unless: [owner-fix]
    text: >-
      The writer and {mutators} disagree about {mutated}. Give the writer the value that the webhook sets, in its own
      settings or manifest; or exempt this {noun} in the webhook's objectSelector or namespaceSelector; or have the
      webhook change Pods and not their templates. Cost: an exempt {noun} gets none of that webhook's changes.
  - topic: fix
    kinds: [hot-loop]
    when: [mutated, owner-fix]
    text: >-
      The writer and {mutators} disagree about {mutated}. If the webhook should not change this {noun}, exempt it in
      the webhook's objectSelector or namespaceSelector instead. Cost: it then gets none of that webhook's changes.
  - topic: order
    kinds: [hot-loop, oscillation]
    when: [order-only, rolls]
    text: >-
      Only the order of a list changes, but to Kubernetes that is a new Pod template. The writer should sort the list,
      which it probably builds from a map; look for a newer release of it. Until then, scale the writer down. Cost: a
      stopped operator does none of its other work either.
  - topic: fix
    kinds: [refused-writes]
    when: [eviction]
    text: >-
      The Node cannot be drained while a webhook denies this eviction. Such a webhook is usually waiting for an operator
      to move the Pod. Check that the operator is running, and that the workload can spare the Pod. Deleting the Pod
      gets past the webhook. Cost: that skips the checks by which the operator keeps the workload available.
  - topic: owner
    kinds: [oscillation]
    when: [of-nodes]
    fields: [spec.taints]
    text: >-
      One writer keeps a taint on this Node, and the other removes it once it is ready. Declare the taint only for new
      Nodes, as a startup taint or with the kubelet's --register-with-taints, and take it out of the node pool's
      permanent taints. Cost: nothing puts the taint back on a Node that has lost it.
  - topic: owner
    kinds: [oscillation]
    when: [hpa, replicas]
    text: &autoscalers >-
      More than one autoscaler targets this {noun}. "kubectl get hpa" in its namespace lists them, and those named
      keda-hpa-* belong to a ScaledObject. Keep one, give it all the metrics, and delete the others. Cost: only its
      minimum and maximum then apply.
  - {topic: owner, kinds: [oscillation], when: [hpa, keda-operator], unless: [many-parties], text: *autoscalers}
  - topic: owner
    kinds: &fights [oscillation, apply-conflict]
    when: [ordinary, keda-operator]
    unless: [owner-fix]
    fields: [spec.replicas, unknown]
    text: >-
      KEDA owns spec.replicas while a ScaledObject targets this {noun}. Remove replicas from the manifest or chart, and
      set minReplicaCount in the ScaledObject instead. Cost: a deploy that drops the field may scale to 1 once.
  - topic: owner
    kinds: *fights
    when: [ordinary, autoscaler]
    unless: [owner-fix]
    fields: [spec.replicas, unknown]
    text: &hpa >-
      An HPA owns spec.replicas of this {noun}. Remove replicas from the manifest or chart, and set minReplicas in the
      HPA instead. Cost: a deploy that drops the field may scale to 1 once, until the HPA scales up again.
  - {topic: owner, kinds: *fights, when: [ordinary, controller-manager], unless: [owner-fix], fields: [spec.replicas],
    text: *hpa}
  - topic: owner
    kinds: *fights
    when: [owner-fix, autoscaler]
    fields: [spec.replicas]
    text: >-
      An autoscaler owns spec.replicas of this {noun}, so whatever deploys it must not set that field. To keep a minimum
      number of replicas, set minReplicas in the HPA, or minReplicaCount in KEDA's ScaledObject.
  - topic: owner
    kinds: *fights
    when: [owner-fix, of-clusterroles, aggregator]
    text: The controller manager fills in the rules of a ClusterRole that has an aggregationRule, and drops all others.
  - topic: flux-kustomize
    kinds: [oscillation]
    when: [flux-kustomize, kubectl]
    fields: ["*restartedAt*"]
    text: >-
      Flux removes what kubectl has set, so each restart rolls the Pods twice. To have Flux keep the annotation, run
      "kubectl rollout restart" with --field-manager=flux-client-side-apply.
  - topic: kubectl
    kinds: *fights
    when: [ordinary, kubectl]
    fields: [spec.replicas]
    text: >-
      If "kubectl apply" deploys it, first remove spec.replicas with "kubectl apply edit-last-applied". The next apply
      then keeps the current number of replicas.
  - topic: owner
    kinds: *fights
    when: [of-clusterroles, aggregator]
    unless: [owner-fix]
    text: &aggregation >-
      The controller manager fills in the rules of a ClusterRole that has an aggregationRule. Remove rules from its
      manifest, even "rules: []", and put your own in a second ClusterRole with a label that the rule selects.
      Cost: every role that aggregates that label gains them.
  - topic: owner
    kinds: *fights
    when: [of-clusterroles, controller-manager]
    unless: [owner-fix]
    fields: [rules]
    text: *aggregation
  - topic: owner
    kinds: *fights
    when: [of-serviceaccounts]
    fields: [imagePullSecrets, secrets]
    text: >-
      One writer adds secrets to this ServiceAccount, as OpenShift and pull-secret patchers do, and the other replaces
      the list. The second writer should keep the existing entries: leave {field} out of the ServiceAccount's manifest,
      and name your own pull secrets in the Pod template. An operator should patch only its own fields. Cost: a Pod that
      lists its own pull secrets gets none from the ServiceAccount, so list all that it needs.
  - topic: owner
    kinds: *fights
    when: [ordinary]
    fields: ["*.imagePullSecrets"]
    text: >-
      One writer injects a pull secret, and the other takes it out. Declare the same list in the manifest, or have the
      injector change Pods and not their templates. Cost: the manifest then names a Secret that it does not create.
  - topic: owner
    kinds: *fights
    when: [ordinary, container-injected]
    text: >-
      One writer injects a container, and the other takes it out, which replaces the Pods each time. Have the injector
      change Pods at admission and not their templates, or declare the container in the manifest, or opt this {noun} out
      of injection. Cost: if you declare the sidecar, you have to upgrade it yourself.
  - topic: owner
    kinds: [oscillation]
    when: [of-ingresses]
    fields: [status.loadBalancer]
    text: >-
      Two Ingress controllers, or two installations of one, each publish their own address. Set spec.ingressClassName,
      give each controller a class of its own, and stop either from taking Ingresses that have none.
      Cost: an Ingress without a class is then served by the default class alone.
  - topic: owner
    kinds: [oscillation]
    when: [ordinary]
    fields: [metadata.ownerReferences]
    text: >-
      Two owners claim this {noun}. Look for two custom resources, or two installations of an operator, that derive the
      same name, and rename or remove one. Cost: deleting an owner also deletes the objects that have no other owner,
      unless you use --cascade=orphan.
  - topic: owner
    kinds: [oscillation]
    when: [ordinary, wiped]
    unless: &known [argocd, flux-helm, flux-kustomize, helm, replicas, order-only, object-recreated]
    fallback: true
    text: >-
      {wiper} replaces the whole {noun} with its own version, and so drops {field}, which the other writer adds. It
      should keep the fields that it does not own: copy them from the live object, or use a patch or a server-side
      apply. Look for a newer release of it, or opt this {noun} out of the other writer. Cost: if you opt out, you lose
      what the other writer adds.
  - topic: owner
    kinds: [oscillation]
    when: [ordinary]
    unless: *known
    fields: [unknown]
    fallback: true
    text: >-
      First run "tussle live" to see which field changes. Most often the owner sends the whole {noun}, and so drops what
      the other writer adds. It should then keep the fields that it does not own, with a patch or a server-side apply.
      If both writers treat the {noun} as their own, point one of them at a different object.
  - topic: owner
    kinds: [oscillation]
    when: [ordinary, kubectl]
    unless: *known
    fallback: true
    text: >-
      A change made with kubectl does not last, because another writer puts {field} back. Make the change in that
      writer's settings or manifest, or stop the script that runs kubectl. If your platform manages this {noun}, change
      the platform's setting, or make a copy of your own under another name.
  - topic: owner
    kinds: [oscillation]
    when: [ordinary]
    unless: [argocd, flux-helm, flux-kustomize, helm, replicas, order-only, object-recreated, of-nodes, of-namespaces]
    fallback: true
    text: >-
      Both writers treat this {noun} as their own. Give each an object with a name of its own, or limit one to other
      namespaces or labels, or make both write the same value of {field}. Scaling either to zero stops the fight at
      once. Cost: a stopped operator does none of its other work either.
  - topic: fix
    kinds: [hot-loop]
    when: [ordinary]
    unless: [no-op, owner-fix]
    fields: [status]
    fallback: true
    text: >-
      The controller is probably woken by its own status updates, so that each one triggers another reconcile. It should
      write the status only when something has changed, keep lastTransitionTime while a condition holds, and leave times
      and request IDs out of messages. Look for a newer release of it. Cost: scaling it down stops the loop, and its
      other work too.
  - topic: owner
    kinds: [oscillation]
    when: [maybe-replicas]
    unless: [in-vault]
    text: >-
      Find out who writes {field}; "tussle writers" on an audit log names each user and Pod. If the writers are replicas
      of one program, turn on its leader election or give them the same settings. If they are two programs, let only one
      set the field. If there is only one process, make it compute the same value on each reconcile.
