# One daemon for a namespace's trainers, at embank:7117. Set the image, and make the token, which
# trainers take as EMBANK_TOKEN:
#
#   kubectl create secret generic embank-token --from-literal=token="$(openssl rand -hex 32)"
#
# Where others can read the cluster's traffic, add --tls-cert and --tls-key (docs/guides/serving.md).
apiVersion: v1
kind: Service
metadata:
  name: embank
spec:
  selector: { app: embank }
  ports:
    - { name: grpc, port: 7117, targetPort: grpc }
    - { name: metrics, port: 9117, targetPort: metrics }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: embank
spec:
  serviceName: embank
  replicas: 1 # A second would fill a store of its own. To encode faster, add remote workers.
  selector:
    matchLabels: { app: embank }
  template:
    metadata:
      labels: { app: embank }
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: embank
          image: registry.example/embank # Yours, built from the Dockerfile.
          args:
            - serve
            - --model=sentence-transformers/all-MiniLM-L6-v2
            - --store=/var/lib/embank/store
            - --listen=0.0.0.0:7117
            - --metrics=0.0.0.0:9117
            - --token-file=/etc/embank/token
            - --device=cpu # For a GPU: cuda, with the limit below.
          ports:
            - { name: grpc, containerPort: 7117 }
            - { name: metrics, containerPort: 9117 }
          startupProbe:
            httpGet: { path: /livez, port: metrics }
            failureThreshold: 60 # A large store takes a while to open after a crash.
          livenessProbe:
            httpGet: { path: /livez, port: metrics }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
            timeoutSeconds: 5
          resources:
            requests: { cpu: 2, memory: 3Gi }
            # limits: { nvidia.com/gpu: 1 }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: store, mountPath: /var/lib/embank }
            - { name: token, mountPath: /etc/embank, readOnly: true }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: token
          secret: { secretName: embank-token, defaultMode: 0440 }
        - name: tmp
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: store
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 100Gi }
