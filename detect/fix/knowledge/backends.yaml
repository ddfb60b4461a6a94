# What "tussle why" finds behind a webhook. These come before the remedies of outages.yaml, which know only the error.
remedies:
  - topic: backend
    kinds: [lockout, bypass]
    when: [scaled-to-zero]
    text: >-
      Scale the backend up again, or remove the webhook if it was stopped for good. Keep downscalers away from
      {backend namespace}, and run two replicas or more.
  - topic: backend
    kinds: [lockout, bypass]
    when: [no-workload]
    text: >-
      Reinstall the backend, or make the Service's selector match the labels of its Pods. If the product was removed,
      delete its webhook configurations too.
  - topic: backend
    kinds: [lockout, bypass]
    when: [pods-refused]
    text: >-
      Fix whatever prevents the backend's Pods from being created. "kubectl get events" in {backend namespace} shows the
      error. A controller may wait some minutes before it tries again.
  - topic: backend
    kinds: [lockout, bypass]
    when: [no-selector]
    text: >-
      Give the Service a selector for the backend's Pods, or repair whatever writes its EndpointSlices.
  - topic: backend
    kinds: [lockout, bypass]
    when: [no-named-port]
    text: >-
      Set the Service's targetPort to the name or the number of the container's port that serves the webhook.
  - topic: backend
    kinds: [lockout, bypass]
    when: [stale-endpoints]
    text: >-
      If the EndpointSlices stay out of date, check that kube-controller-manager is running, and that no webhook rejects
      its writes to them.
  - topic: backend
    kinds: [lockout, bypass]
    when: [no-certificate]
    unless: [not-yet-valid]
    text: >-
      Install cert-manager and create the Certificate, or correct the annotation cert-manager.io/inject-ca-from, which
      takes NAMESPACE/NAME.
  - topic: backend
    kinds: [lockout, bypass]
    when: [certificate-unready]
    unless: [not-yet-valid]
    text: >-
      Get the Certificate issued: "kubectl describe certificate" says what it waits for. The cainjector then writes
      caBundle by itself.
  - topic: backend
    kinds: [lockout, bypass]
    when: [stale-certificate]
    text: >-
      Restart the backend, so that it reads the renewed certificate, and have it reload that file when it changes.
  - topic: network-policy
    kinds: [lockout, bypass]
    when: [network-policy]
    text: >-
      Add a NetworkPolicy in {backend namespace} that allows traffic on {tcp port} to the backend's Pods from the
      control plane. The control plane's addresses differ by platform, so charts usually leave "from" empty. Cost: any
      Pod can then call that port.
  - topic: firewall
    kinds: [lockout, bypass]
    when: [firewall-gke]
    text: >-
      In a private GKE cluster, the control plane reaches Pods only on ports 443 and 10250. Add a firewall rule: "gcloud
      compute firewall-rules create NAME --network NETWORK --direction INGRESS --source-ranges CONTROL_PLANE_CIDR
      --target-tags NODE_TAG --allow tcp:{port}". Or serve the webhook on port 10250.
  - topic: firewall
    kinds: [lockout, bypass]
    when: [firewall-eks]
    text: >-
      On EKS, the Nodes' security group must allow traffic from the cluster's security group on that port: "aws ec2
      authorize-security-group-ingress --group-id NODE_GROUP --source-group CLUSTER_GROUP --protocol tcp --port {port}".
      With a network plugin other than the VPC CNI, the control plane cannot route to Pods at all, and the backend needs
      hostNetwork: true.
  - topic: firewall
    kinds: [lockout, bypass]
    when: [firewall-aks]
    text: >-
      On AKS, the control plane usually reaches Pods through the konnectivity-agent Pods in kube-system. Check that
      those run, and that network security groups and policies let them reach {tcp port}.
  - topic: firewall
    kinds: [lockout, bypass]
    when: [firewall]
    text: >-
      The control plane must reach the backend's Pods on {tcp port}. A private GKE cluster needs a firewall rule
      for any port but 443 and 10250. On EKS the Nodes' security group must allow the port, and with a network plugin
      other than the VPC CNI the backend needs hostNetwork: true.
