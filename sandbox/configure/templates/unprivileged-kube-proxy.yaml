# Zero leaves a setting alone. These are the host's.
conntrack:
  maxPerCore: 0
  tcpEstablishedTimeout: 0s
  tcpCloseWaitTimeout: 0s
oomScoreAdj: 0
featureGates:
  KubeletInUserNamespace: true
