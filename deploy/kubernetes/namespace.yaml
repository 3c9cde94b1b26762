apiVersion: v1
kind: Namespace
metadata:
  name: selid
  labels: {pod-security.kubernetes.io/enforce: restricted}
