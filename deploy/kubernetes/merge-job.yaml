# Joins the shards of encode-job.yaml into bank/, for `embank serve --base`.
apiVersion: batch/v1
kind: Job
metadata:
  name: embank-merge
spec:
  template:
    spec:
      restartPolicy: OnFailure
      securityContext: { fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch }
      containers:
        - name: merge
          image: registry.example/embank # Yours, built from the Dockerfile.
          workingDir: /data
          env:
            - { name: SCRATCH, value: /scratch }
          command: [sh, -ec]
          args:
            - |
              embank merge --store "$SCRATCH/store" shards/*.store
              embank backup --store "$SCRATCH/store" bank
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: scratch, mountPath: /scratch }
      volumes:
        - name: data
          persistentVolumeClaim: { claimName: embank-data }
        - name: scratch
          emptyDir: {}
