# For KubeRay 1.6 or later. Push the image of cluster/Dockerfile, name it below, then:
#
#   kubectl apply -f cluster/kuberay.yaml
#   kubectl port-forward service/sweeps-head-svc 8265 &
#   export RAY_AUTH_TOKEN=$(kubectl get secret sweeps -o jsonpath='{.data.auth_token}' | base64 -d)
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: sweeps-results
spec:
  accessModes: [ReadWriteOnce] # only the head mounts it
  resources:
    requests:
      storage: 50Gi
---
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: sweeps
spec:
  rayVersion: "2.61.0"
  enableInTreeAutoscaling: true # without it, the groups keep their `replicas`
  autoscalerOptions:
    idleTimeoutSeconds: 120
  authOptions:
    mode: token # KubeRay makes the token, and keeps it in a Secret of the cluster's name
  headGroupSpec:
    serviceType: ClusterIP
    rayStartParams:
      num-cpus: "0" # the head runs the driver, and no trials
    template:
      spec:
        securityContext: &user
          runAsNonRoot: true
          fsGroup: 1000
        containers:
          - name: head
            image: &image YOUR_REGISTRY/ids-sweeps:0.1.0
            env:
              - name: SWEEPS_HOME
                value: /results
            envFrom:
              - secretRef: # AWS_* and MLFLOW_TRACKING_* variables; workers need none
                  name: sweeps-credentials
                  optional: true
            resources:
              limits: {cpu: "4", memory: 16Gi}
            volumeMounts:
              - {name: results, mountPath: /results}
        volumes:
          - name: results
            persistentVolumeClaim:
              claimName: sweeps-results
  workerGroupSpecs:
    - groupName: gpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 8
      rayStartParams: {}
      template:
        spec:
          securityContext: *user
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
          containers:
            - name: worker
              image: *image
              resources:
                limits: {cpu: "8", memory: 32Gi, nvidia.com/gpu: "1"}
    - groupName: cpu # gets the trials that do not run on a GPU
      replicas: 0
      minReplicas: 0
      maxReplicas: 32
      rayStartParams: {}
      template:
        spec:
          securityContext: *user
          containers:
            - name: worker
              image: *image
              resources:
                limits: {cpu: "8", memory: 16Gi}
