# A Flink session cluster. Set the workers' image, then:
#   kubectl apply -f deploy/flink/kubernetes.yaml
#   kubectl port-forward service/webtext-jobmanager 8081
# Inputs and output go on gs:// or s3://. Give the service account "webtext" a cloud role that reaches them.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: webtext
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: webtext-flink
data:
  # parallelism.default is the task managers' replicas times their slots.
  FLINK_PROPERTIES: |
    jobmanager.rpc.address: webtext-jobmanager
    jobmanager.memory.process.size: 2g
    taskmanager.memory.process.size: 4g
    taskmanager.numberOfTaskSlots: 4
    parallelism.default: 8
    pekko.framesize: 128MiB
    env.java.opts.jobmanager: -Xss64m
    restart-strategy.type: fixed-delay
    restart-strategy.fixed-delay.attempts: 4
    restart-strategy.fixed-delay.delay: 10 s
---
apiVersion: v1
kind: Service
metadata:
  name: webtext-jobmanager
spec:
  selector: {app: webtext, role: jobmanager}
  ports:
    - {name: rpc, port: 6123}
    - {name: blob, port: 6124}
    - {name: rest, port: 8081}
---
# Whoever reaches Flink can run code on it. Port forwarding passes this policy.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: webtext
spec:
  podSelector:
    matchLabels: {app: webtext}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: webtext}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: webtext-jobmanager
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: webtext, role: jobmanager}
  template:
    metadata:
      labels: {app: webtext, role: jobmanager}
    spec:
      containers:
        - name: jobmanager
          image: flink:1.20-java17
          args: [jobmanager]
          envFrom:
            - configMapRef: {name: webtext-flink}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {memory: 2Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: webtext-taskmanager
spec:
  replicas: 2
  selector:
    matchLabels: {app: webtext, role: taskmanager}
  template:
    metadata:
      labels: {app: webtext, role: taskmanager}
    spec:
      serviceAccountName: webtext
      containers:
        - name: taskmanager
          image: flink:1.20-java17
          args: [taskmanager]
          envFrom:
            - configMapRef: {name: webtext-flink}
          resources:
            requests: {cpu: "1", memory: 4Gi, ephemeral-storage: 2Gi} # it shuffles only references
            limits: {memory: 4Gi}
        - name: workers
          image: REPLACE-WITH-YOUR-REGISTRY/webtext:0.3.0
          command: [python, /opt/webtext/deploy/flink/worker_pool.py, "50000"]
          resources:
            # Flink ignores Beam's resource hints, so every pod needs room for the tokenizer's merge, of 16 GB,
            # beside the idle processes of its other slots. The disk holds the files that tasks are writing.
            requests: {cpu: "4", memory: 20Gi, ephemeral-storage: 20Gi}
            limits: {memory: 20Gi}
