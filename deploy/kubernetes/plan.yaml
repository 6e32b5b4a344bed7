# Checks every header once, and saves the plan that convert.yaml runs.
apiVersion: batch/v1
kind: Job
metadata:
  name: fits2zarr-plan
spec:
  backoffLimit: 5
  podFailurePolicy:
    rules:
      # An eviction or a lost node costs no attempt.
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
      # These would fail again. Status 75 is retried.
      - action: FailJob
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
          args: [plan, $(SOURCE), $(STORE), --save, $(PLAN)]
          envFrom:
            - configMapRef: {name: fits2zarr}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {cpu: "1", memory: 1Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: aws, mountPath: /aws, readOnly: true}
      volumes:
        - name: aws
          secret: {secretName: fits2zarr}
