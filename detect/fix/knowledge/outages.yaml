# Lockouts, bypasses and their risks.
remedies:
  - topic: static
    kinds: [lockout, bypass]
    when: [static]
    text: >-
      This webhook comes from a file on the control plane, and no patch can change it. Edit or remove it in the
      staticManifestsDir of the admission configuration on every apiserver. The apiserver reloads the file by itself.
  - topic: backend
    kinds: [lockout, lockout-risk]
    when: [deadlock]
    text: >-
      These webhooks wait for each other, so more replicas do not help. Add {key: kubernetes.io/metadata.name, operator:
      NotIn, values: [{backend namespaces}]} to the matchExpressions of each one's namespaceSelector. Cost: the webhooks
      no longer check anything in those namespaces, so limit who may write there.
  - topic: backend
    kinds: [lockout]
    when: [conversion, no-service]
    text: >-
      The Service is gone. Reinstall the product, or correct spec.conversion.webhook.clientConfig.service. If it was
      uninstalled for good, turn conversion off, and then delete its CRDs. Cost: deleting a CRD deletes its objects.
  - topic: backend
    kinds: [lockout]
    when: [conversion, wrong-path]
    text: >-
      The backend is reached but has no handler at that path. Check that spec.conversion.webhook.clientConfig has the
      path that the backend serves, and that this version of the operator supports conversion.
  - topic: backend
    kinds: [lockout]
    when: [conversion, bad-answer]
    text: >-
      The backend is reached but does not convert. Read its logs, and check that it knows every version in the CRD's
      status.storedVersions: an operator that is older or newer than its CRD may be missing one.
  - topic: backend
    kinds: [lockout, bypass]
    when: [no-service]
    text: >-
      The Service is gone. If the product was uninstalled, delete the webhook configurations that it left behind;
      otherwise reinstall it, or correct clientConfig.service.
  - topic: backend
    kinds: [lockout, bypass]
    when: [no-endpoints]
    text: >-
      No Pod behind the Service is ready. Find out why with "kubectl describe pods" in {backend namespace}, and run two
      replicas or more.
  - topic: backend
    kinds: [lockout, bypass]
    when: [no-port]
    text: >-
      Set clientConfig.service.port to a port of the Service, not to its targetPort, or add that port to the Service.
      "kubectl get service" in {backend namespace} shows them.
  - topic: backend
    kinds: [lockout]
    when: [address-refused]
    text: >-
      The control plane dials only addresses in the cluster's own network, and the Pod's address is from an overlay
      network, as with Calico or Cilium on EKS. Run the backend with hostNetwork: true on a free port, or give its Pods
      VPC addresses. Cost: with hostNetwork, only one replica can run on each Node.
  - topic: backend
    kinds: [lockout, bypass]
    when: [no-tunnel]
    text: >-
      The calls never reach a Pod, and "kubectl logs" and "kubectl exec" probably fail too. Find out why the
      konnectivity-agent Pods in kube-system are not running, or cannot reach the control plane. A webhook that
      intercepts Pods in kube-system blocks the agent's own Pods, so turn that one off first. If the error is about SSH
      tunnels, check instead that there are Nodes, and that the control plane may reach their port 22.
  - topic: backend
    kinds: [lockout, bypass]
    when: [tunnel-cannot-dial]
    text: >-
      Either the backend's Pod does not accept connections, or the proxy has no way to its Node. Check first that the
      Pod runs, and listens on the port in the error. If it does, check the network between the control plane and that
      Node, and the Node's tunnel: the agent of k3s or RKE2, or else konnectivity-agent.
  - topic: backend
    kinds: [lockout, bypass]
    when: [http-proxy]
    text: >-
      kube-apiserver has HTTPS_PROXY in its environment. Add .svc, or the host in the webhook's URL, to its NO_PROXY on
      every control plane Node; with kubeadm, that is in /etc/kubernetes/manifests/kube-apiserver.yaml. If the host is
      outside your network, have the proxy allow it.
  - topic: backend
    kinds: [lockout, bypass]
    when: [unknown-host]
    text: >-
      The apiserver does not use the cluster's DNS. For a backend in the cluster, set clientConfig.service in place of a
      URL. Otherwise correct the name in the URL or the ExternalName Service, or make it resolve on the control plane.
  - topic: backend
    kinds: [lockout, bypass]
    when: [on-control-plane]
    text: >-
      The webhook's URL leads to the apiserver's own host. If the webhook is yours, check that its backend runs beside
      each apiserver, or correct the URL. If it is a managed cluster's own, see whether the control plane is being
      upgraded, and otherwise open a support case. The provider may refuse or revert a change to its webhook.
  - topic: backend
    kinds: [lockout, bypass]
    when: [unreachable]
    text: >-
      Check that the backend has a ready Pod on a healthy Node: some network plugins give this error for a Service with
      none. If it has, check the routes, firewalls and network policies between the control plane and that Pod.
  - topic: backend
    kinds: [lockout, bypass]
    when: [dropped]
    text: >-
      Look for restarts, OOM kills and panics in the backend, and for a Node that went away. If there are none, suspect
      what lies between: a mesh's sidecar that demands mutual TLS on that port, or the control plane's tunnel.
  - topic: backend
    kinds: [lockout]
    when: [canceled]
    text: >-
      The callers' own deadlines end before the webhook's timeoutSeconds do. Find out whether the backend is slow or
      hangs: "tussle why -f FILE --probe" times a request, and waits for the webhook's own error.
  - topic: backend
    kinds: [lockout, bypass]
    when: [client-certificate]
    text: >-
      Leave caBundle alone: it is the backend that refuses the apiserver. Stop it, or a mesh's sidecar in front of it,
      from demanding client certificates on that port. Or give the apiserver one that it accepts, in the kubeConfigFile
      of its admission configuration, which managed clusters do not offer.
  - topic: backend
    kinds: [lockout, bypass]
    when: [tls-alert]
    text: >-
      Leave caBundle alone: the backend sent this alert, and its log says why. "internal error" usually means that it
      has no serving certificate to offer, so check its Secret and restart it. For other alerts, check which TLS
      versions and ciphers it allows, and whether it demands a client certificate.
  - topic: backend
    kinds: [lockout, bypass]
    when: [kubelet-port]
    text: >-
      The backend shares its Node's address, as on Fargate or with hostNetwork, and port 10250 there is the kubelet's.
      Leave the certificate alone. Serve the webhook on another port, such as 10260, and let the control plane reach
      that one. In cert-manager's chart, that is webhook.securePort.
  - topic: backend
    kinds: [lockout, bypass]
    when: [not-yet-valid]
    text: >-
      Compare the clock of the control plane with that of whatever issued the certificate, and correct the one that is
      wrong. Calls will succeed once the certificate becomes valid.
  - topic: backend
    kinds: [lockout, bypass]
    when: [no-san]
    text: >-
      The apiserver ignores a certificate's Common Name. Reissue the serving certificate with SERVICE.NAMESPACE.svc, or
      the host in the URL, as a subjectAltName.
  - topic: backend
    kinds: [lockout, bypass]
    when: [weak-signature]
    text: >-
      Reissue the serving certificate, and any intermediate one, with a SHA-256 signature, and restart the backend.
  - topic: backend
    kinds: [lockout, bypass]
    when: [too-large]
    text: >-
      Raise the limit on the size of a request in the backend, or in a proxy in front of it. The review of an update
      holds the object twice.
  - topic: backend
    kinds: [lockout, bypass]
    when: [expired-ca]
    text: >-
      Issue a new CA and a serving certificate signed by it, put the CA into caBundle, and restart the backend. Where
      the product makes its own certificates, deleting their Secret and restarting it usually does all of that.
  - topic: backend
    kinds: [lockout]
    when: [expired-serving]
    text: >-
      Renew the serving certificate, and restart the backend if it reads it only at start-up. Leave caBundle alone.
  - topic: backend
    kinds: [lockout, bypass]
    when: [expired]
    text: >-
      Compare the date in the error with your certificates. If the serving certificate has expired, renew it and restart
      the backend. If the CA has expired, issue a new CA and a new serving certificate, and update caBundle. If the
      certificate is not valid yet, check the clocks.
  - topic: backend
    kinds: [lockout]
    when: [wrong-name]
    text: >-
      Reissue the serving certificate with SERVICE.NAMESPACE.svc among its DNS names, or point clientConfig at the
      Service that it was made for.
  - topic: backend
    kinds: [lockout]
    when: [tls, replicas]
    text: >-
      Give all replicas one certificate from a shared Secret. Scaling to one replica, and restarting it so that it
      writes its CA last, ends the errors at once. Cost: one replica is a single point of failure.
  - topic: backend
    kinds: [lockout, bypass]
    when: [empty-ca]
    text: >-
      Put the CA that signed the backend's certificate into caBundle. If an injector such as cert-manager should do
      that, check that it is running and that its annotation names the right certificate. Make sure that whatever
      deploys the manifest does not set caBundle.
  - topic: backend
    kinds: [lockout, bypass]
    when: [unreadable-ca]
    text: >-
      Set caBundle to the CA's certificate in PEM form, encoded in base64 once. If it holds a placeholder, check the
      injector that should replace it. The backend was not called, so restarting it helps only if it writes caBundle
      itself.
  - topic: backend
    kinds: [lockout]
    when: [plain-http]
    text: >-
      The apiserver calls webhooks only over HTTPS. Point the Service's targetPort, or the URL, at the port on which the
      backend serves TLS, not at its metrics or health check port.
  - topic: backend
    kinds: [lockout, bypass]
    when: [refused]
    text: >-
      Nothing is listening at the address that the apiserver called. Check that the backend runs, that it listens on
      more than localhost, and that the Service's targetPort, or the URL, has its port. A Service with no ready Pods
      also refuses connections.
  - topic: backend
    kinds: [lockout, bypass]
    when: [wrong-path]
    text: >-
      The backend is reached but has no handler at that path. Set the path in clientConfig to one that it serves. After
      an upgrade or a rollback, check that the configuration and the image are of the same version.
  - topic: backend
    kinds: [lockout]
    when: [tls]
    text: >-
      caBundle does not verify the backend's certificate. Restore the CA or have its injector write it again, and
      restart a backend that still serves a certificate of the old CA.
  - topic: backend
    kinds: [lockout, bypass]
    when: [bad-answer]
    text: >-
      The backend, or a proxy in front of it, gives no valid answer. Read its logs, and check that it serves the path in
      clientConfig and a version in admissionReviewVersions.
  - topic: backend
    kinds: [lockout]
    when: [bad-condition]
    text: >-
      The apiserver rejects these requests without calling the backend. Correct the expression in matchConditions. Test
      for a field that may be missing before you read it, as in "!has(request.namespace) || ...": a cluster-scoped
      object has no namespace, and many objects have no labels. On a DELETE, object is null, and on a CREATE, oldObject.
  - topic: backend
    kinds: [lockout]
    when: [bad-patch]
    text: >-
      The backend answers with a JSON patch that is malformed or does not fit the object, often one that adds a key to
      labels or annotations that the object lacks. Correct the policy that makes the patch, or roll the backend back.
      failurePolicy: Ignore does not cover a patch that does not fit.
  - topic: backend
    kinds: [lockout]
    when: [no-error]
    text: >-
      To see the error, send a request that the webhook intercepts with "kubectl --dry-run=server", and pipe what
      kubectl prints to "tussle why". The apiserver also logs it, under "Failed calling webhook, failing closed".
  - topic: backend
    kinds: [lockout]
    text: >-
      Check the backend's logs and load, and that firewalls and network policies let the control plane reach its port.
  - topic: meanwhile
    kinds: [lockout]
    when: [conversion]
    unless: [no-service]
    text: >-
      A conversion webhook cannot fail open. Until it is back, ask for the version in which the objects are stored, as
      in "kubectl get PLURAL.VERSION.GROUP"; the CRD's status.storedVersions names it. Do not set
      spec.conversion.strategy to None while anything still writes them: fields that differ between versions would be
      lost.
  - topic: timeout
    kinds: [lockout]
    when: [hang]
    unless: [conversion]
    text: >-
      Lower timeoutSeconds until the timeouts of all the webhooks on one request add up to less than the request's own
      deadline. That is about 30 s, or 5 s for a Lease. Cost: more slow calls fail.
  - topic: exempt
    kinds: [lockout]
    when: [cluster-scoped, narrowed]
    unless: [rescoped]
    text: >-
      If the cluster needs any other write to Nodes in order to recover, take Nodes out of the rules. Cost: the webhook
      no longer sees them at all.
  - topic: exempt
    kinds: [lockout, lockout-risk]
    when: [in-gatekeeper, cluster-scoped]
    unless: [no-service, narrowed]
    text: >-
      To keep failurePolicy: Fail for good, set scope: Namespaced on Gatekeeper's wildcard rules{and exempt}. Since
      chart 3.21, set validatingWebhookScope and mutatingWebhookScope to Namespaced. With an older chart, patch the
      rendered rules, because that chart's setting for custom rules replaces all the default rules. Cost: policies no
      longer apply to what is left out, Namespaces included.
  - topic: exempt
    kinds: [lockout, lockout-risk]
    when: [cluster-scoped]
    unless: [no-service, narrowed]
    text: >-
      To keep failurePolicy: Fail for good, take Nodes, cluster RBAC and certificate requests out of the rules (on a
      wildcard rule, set scope: Namespaced){and exempt}. Cost: the webhook no longer sees what is left out.
  - topic: exempt
    kinds: [lockout]
    when: [vital-namespaces]
    unless: [no-service, narrowed]
    text: >-
      To keep an outage of the backend from blocking the cluster's recovery, add {exemption} to the namespaceSelector's
      matchExpressions. Cost: the webhook no longer sees those namespaces, so limit who may write there.
  - topic: daemonsets
    kinds: [lockout]
    when: [blocks-daemonsets]
    unless: [no-service]
    text: >-
      It also rejected the Pods of DaemonSets in {daemonset namespaces}. If a Node needs those to run other Pods, as
      with a network or storage plugin, exempt their namespaces in the namespaceSelector. Cost: the webhook no longer
      sees them.
  - topic: backend
    kinds: [slow-webhook]
    text: >-
      Look for CPU throttling in the backend, for too few replicas, and for requests that it makes while it answers.
      Narrow the webhook's rules and selectors to the requests that it needs to see, so that fewer requests wait for it.
  - topic: exempt
    kinds: [slow-webhook]
    when: [slow-leases]
    text: >-
      Take leases out of its rules, or add {exemption} to the namespaceSelector's matchExpressions. Cost: the webhook no
      longer sees what is left out.
  - topic: timeout
    kinds: [lockout-risk]
    when: [slow-leases]
    text: >-
      Take leases out of the fail-open webhook's rules, exempt kube-system, or lower timeoutSeconds to 3 or less. Cost:
      with a shorter timeout, more slow calls fail open.
  - topic: backend
    kinds: [bypass]
    text: >-
      Bring the backend back. The apiserver logs the cause under "Failed calling webhook, failing open".
  - topic: afterwards
    kinds: [bypass]
    unless: [no-service]
    text: >-
      Review what was admitted during the outage, and recreate any object that the webhook should have mutated. To have
      such requests rejected next time, set failurePolicy: Fail once the backend is healthy. Run "tussle check" on that
      change first, to see what you need to exempt. Cost: an outage of the backend then blocks matching requests.
