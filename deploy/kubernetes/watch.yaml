# Appends each step as its files arrive.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fits2zarr-watch
spec:
  # A second watcher would only repeat the work of the first.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: fits2zarr-watch}
  template:
    metadata:
      labels: {app: fits2zarr-watch}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: fits2zarr
          image: FITS2ZARR_IMAGE
          args: [convert, $(SOURCE), $(STORE), --watch]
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
