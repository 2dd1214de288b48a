# A trainer with a daemon of its own, which it reaches through shared memory. It opens no port.
# Set both images, and make the claim `embank-store` on a local or block disk. Needs Kubernetes 1.29.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  template:
    spec:
      restartPolicy: OnFailure
      securityContext:
        # One user for both containers, because the socket is private to it.
        runAsUser: 10001
        runAsGroup: 10001
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      initContainers:
        - name: embank
          image: registry.example/embank # Yours, built from the Dockerfile.
          restartPolicy: Always # A sidecar: it starts before the trainer, and stops after it.
          args:
            - serve
            - --model=sentence-transformers/all-MiniLM-L6-v2
            - --store=/var/lib/embank/store
            - --listen=unix:/run/embank/embank.sock
            - --device=cpu # The pod's GPU belongs to the trainer.
          startupProbe:
            exec: { command: [embank, status, "--server=unix:/run/embank/embank.sock"] }
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 360 # The first start downloads the model.
          resources:
            requests: { cpu: 2, memory: 3Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: store, mountPath: /var/lib/embank }
            - { name: socket, mountPath: /run/embank }
            - { name: tmp, mountPath: /tmp }
      containers:
        - name: trainer
          image: registry.example/trainer # Yours, with the Python package.
          command: [python, train.py] # It calls embank.Client(os.environ["EMBANK_SERVER"]).
          env:
            - { name: EMBANK_SERVER, value: "unix:/run/embank/embank.sock" }
          resources:
            limits: { nvidia.com/gpu: 1 }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: socket, mountPath: /run/embank }
      volumes:
        - name: store
          persistentVolumeClaim: { claimName: embank-store }
        - name: socket
          emptyDir: {}
        - name: tmp
          emptyDir: {}
