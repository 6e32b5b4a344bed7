# Runs the saved plan. Needs Kubernetes 1.29 or later.
apiVersion: batch/v1
kind: Job
metadata:
  name: fits2zarr-convert
spec:
  completionMode: Indexed
  # Must equal the N of auto/N below.
  completions: 8
  parallelism: 8
  backoffLimitPerIndex: 5
  podFailurePolicy:
    rules:
      # An eviction or a lost node costs no attempt.
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
      # These would fail again. Status 75 is retried.
      - action: FailIndex
        onExitCodes: {operator: In, values: [1, 2]}
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: fits2zarr
          image: FITS2ZARR_IMAGE
          args: [convert, --plan, $(PLAN), --task, auto/8]
          envFrom:
            - configMapRef: {name: fits2zarr}
          resources:
            requests: {cpu: "2", memory: 1Gi}
            limits: {cpu: "2", memory: 1Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: aws, mountPath: /aws, readOnly: true}
      volumes:
        - name: aws
          secret: {secretName: fits2zarr}
