# Set the images and the settings here. See docs/operations.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: selid

images:
  - {name: selid-worker, newName: registry.example/selid-worker, newTag: 0.1.0}
  - {name: selid-trainer, newName: registry.example/selid-trainer, newTag: 0.1.0}

configMapGenerator:
  - name: selid
    literals:
      - SELID_KAFKA=kafka.kafka.svc:9092
      - SELID_ALLOWED_HOSTS=console,console.selid,console.selid.svc,console.selid.svc.cluster.local
      - SELID_LOG_FORMAT=json

resources: [namespace.yaml, services.yaml]
patches:
  - {path: pod.yaml, target: {kind: Deployment}}
labels:
  - {pairs: {app.kubernetes.io/name: selid}, includeSelectors: true}
