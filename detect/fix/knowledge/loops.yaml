# Conflict storms, hot loops and refused writes.
remedies:
  - topic: fix
    kinds: [conflict-storm]
    when: [explained]
    text: These conflicts are a symptom. Fix the finding that causes them, and they stop.
  - topic: fix
    kinds: [conflict-storm]
    when: [raced]
    text: >-
      Nothing needs doing while the retries get through. If they do not, "tussle writers" shows who keeps changing
      this {noun}.
  - topic: fix
    kinds: [conflict-storm]
    when: [already-exists]
    text: >-
      The writer keeps trying to create an object that already exists. It should read the object and update it instead.
      Check that RBAC lets it get and list this resource, and that it is not installed twice. If the writer does its
      work all the same, the conflicts only add load. Do not delete the {noun} to get the create through.
  - topic: fix
    kinds: [conflict-storm]
    text: >-
      The writer retries with an outdated copy. "tussle writers" shows who else changes this {noun}. If nobody does, the
      writer's cache is stale or its replicas are racing: restart it, or turn on leader election. Until then, its
      changes take effect late or never.

  - topic: fix
    kinds: [hot-loop]
    when: [object-recreated]
    text: >-
      Some programs delete their {noun} when they stop and create it again when they start, so this one may keep
      restarting or losing its Lease. Check its Pods' restart counts and last log lines for too little memory, a failing
      probe or a slow apiserver. Until that is fixed, the {noun} is not in effect part of the time.
  - topic: fix
    kinds: [hot-loop]
    when: [hidden-writer]
    fallback: true
    text: >-
      This may be one side of a fight. Add the missing apiserver's log, or let the audit policy record every user's
      writes; meanwhile, "tussle live" can name the other writer.
  - topic: fix
    kinds: [hot-loop]
    when: [unproven]
    fallback: true
    text: >-
      First find out whether these writes change anything. "tussle live" shows that right away. To have the audit log
      record it from now on, use the audit policy that "tussle policy" prints.
  - topic: fix
    kinds: [hot-loop]
    when: [no-op]
    fallback: true
    text: >-
      The writer should skip a write that changes nothing, and allow for the apiserver's defaults when it compares. Look
      for a newer release of it, or lengthen its resync period. The loop breaks nothing, but it uses apiserver time and
      fills the audit log.
  - topic: fix
    kinds: [hot-loop]
    fields: ["*.caBundle"]
    fallback: true
    text: >-
      The writer has more than one source for the CA, generates a new CA each time, or runs as several replicas that
      each have their own CA. Give it one certificate that it keeps, and check that it can read and store that Secret.
      Cost: scaling it down stops the loop, but calls fail if the CA that stays did not sign the backend's certificate.
  - topic: fix
    kinds: [hot-loop]
    fallback: true
    text: >-
      The writer is probably woken by its own writes, so that each one triggers another reconcile. Look for a value that
      it generates anew each time, such as a timestamp, a certificate or an unsorted list, and for a newer release of
      it. Cost: scaling it down stops the loop, and its other work too.

  - topic: fix
    kinds: [refused-writes]
    when: [over-quota]
    text: >-
      The write passes once the quota has room. "kubectl describe resourcequota" in this namespace shows what is used
      up. Free some of that, lower what the {noun} requests, or raise the quota. A rollout needs room for its extra Pods
      too. Cost: a higher quota lets the whole namespace use more.
  - topic: fix
    kinds: [refused-writes]
    when: [pod-security]
    text: >-
      The Pod breaks the Pod Security level that its Namespace enforces. Set what the error names in the workload's Pod
      template, or in the settings of whatever injects that container. Or lower the Namespace's label
      pod-security.kubernetes.io/enforce. Cost: the lower level applies to every Pod in the Namespace.
  - topic: fix
    kinds: [refused-writes]
    when: [pod-update, built-in]
    text: >-
      Kubernetes does not change a Pod's spec here, so a mutating webhook most likely does. A Pod whose finalizer cannot
      be removed stays Terminating. Take UPDATE out of that webhook's rule for pods. Cost: the webhook no longer sees
      changes to existing Pods.
  - topic: fix
    kinds: [refused-writes]
    when: [immutable]
    text: >-
      This field cannot change once the {noun} exists. Put its old value back in the writer's settings or chart, or
      deploy the {noun} under a new name. Cost: if you delete it so that it is created afresh, what it owns is deleted
      too, unless you use --cascade=orphan.
  - topic: fix
    kinds: [refused-writes]
    when: [annotations-too-long]
    text: >-
      A client-side apply copies the whole {noun} into an annotation, and annotations may have only 256 KiB. Use a
      server-side apply: "kubectl apply --server-side", or the sync option ServerSideApply=true in Argo CD. Cost: the
      first such apply may conflict with the fields of other managers.
  - topic: fix
    kinds: [refused-writes]
    when: [built-in, denied]
    unless: [to-create]
    text: &own >-
      An admission policy denies a write that Kubernetes makes in its ordinary work, and that you cannot change. Make
      the {noun} comply, or narrow the policy so that it lets this write through. Cost: the policy no longer checks such
      writes.
  - {topic: fix, kinds: [refused-writes], when: [kubelet, denied], text: *own}
  - topic: fix
    kinds: [refused-writes]
    when: [built-in, denied, to-create]
    text: >-
      The controller makes each {noun} from the template of a workload, whose Events have the full error. Change that
      template so that it complies or, if the policy is wrong, correct it or exempt this namespace. Do not exempt the
      controller, which makes them for every workload. Cost: the policy checks nothing in an exempt namespace.
  - topic: fix
    kinds: [refused-writes]
    when: [built-in, to-create]
    unless: [unauthorized]
    text: >-
      The controller makes each {noun} from the template of a workload, whose Events have the full error. Correct that
      template, or create what it refers to, such as a ServiceAccount or a PriorityClass. The controller's next try may
      be up to 17 minutes away.
  - topic: fix
    kinds: [refused-writes]
    when: [invalid]
    text: >-
      The apiserver will refuse this value every time. Correct it in the writer's settings or chart, or run a release of
      the writer that fits this Kubernetes version. Cost: everything else in that write then takes effect too.
  - topic: fix
    kinds: [refused-writes]
    when: [unauthorized]
    text: >-
      Give the writer the permission that the error names, in its Role or ClusterRole, or turn off the feature that
      writes this {noun}. Cost: with that permission, its write takes effect, so check first that it should own the
      {noun}.
  - topic: fix
    kinds: [refused-writes]
    when: [denied]
    text: >-
      An admission policy denies this write. Change what the writer sends so that it complies, or exempt the writer in
      that policy. Cost: an exemption covers its other writes too.
  - topic: fix
    kinds: [refused-writes]
    text: >-
      Retrying cannot help. The writer's own log has the full error. Remove the cause, such as a missing permission, a
      quota or a platform's protection, or stop the writer from managing this {noun}.
