# Joins the shards of encode-job.yaml into bank/, for `embank serve --base`.
apiVersion: batch/v1
kind: Job
metadata:
  name: embank-merge
spec:
  template:
    spec:
      restartPolicy: OnFailure
      containers:
        - name: merge
          image: embank # Yours, with embank on PATH.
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
