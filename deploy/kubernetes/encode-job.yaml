# Encodes a corpus in 8 shards, each on a GPU. Set the image, and make the claim `embank-data`
# (ReadWriteMany) with the corpus under corpus/. When this job is complete, apply merge-job.yaml.
apiVersion: batch/v1
kind: Job
metadata:
  name: embank-encode
spec:
  completionMode: Indexed
  completions: 8 # Also in --shard, below.
  parallelism: 8
  backoffLimitPerIndex: 3
  template:
    spec:
      restartPolicy: Never
      securityContext: { fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch }
      containers:
        - name: encode
          image: registry.example/embank # Yours, built from the Dockerfile.
          workingDir: /data
          env:
            - { name: MODEL, value: google-bert/bert-base-cased }
            - { name: SCRATCH, value: /scratch }
            - { name: HF_HOME, value: /scratch/huggingface }
          command: [sh, -ec]
          args:
            - |
              shard=shards/$JOB_COMPLETION_INDEX.store
              if [ -e "$shard" ]; then exit; fi
              embank encode corpus/* --model "$MODEL" --level word --dtype float16 \
                --store "$SCRATCH/store" --shard "$JOB_COMPLETION_INDEX/8"
              embank backup --store "$SCRATCH/store" "$shard"
          resources:
            limits: { nvidia.com/gpu: 1 }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: scratch, mountPath: /scratch }
      volumes:
        - name: data
          persistentVolumeClaim: { claimName: embank-data }
        - name: scratch
          emptyDir: {}
