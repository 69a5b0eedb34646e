# Two replicas on one PostgreSQL. Push the Dockerfile's image to your registry, name it below, and create the secret:
#
#   kubectl create secret generic oddsmith \
#     --from-literal=ODDSMITH_DATABASE_URL=postgresql://USER:PASSWORD@HOST/DATABASE \
#     --from-literal=ODDSMITH_ADMIN_KEYS=KEY --from-literal=ODDSMITH_PREDICT_KEYS=KEY
apiVersion: apps/v1
kind: Deployment
metadata:
  name: oddsmith
spec:
  replicas: 2
  selector:
    matchLabels: {app: oddsmith}
  template:
    metadata:
      labels: {app: oddsmith}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # They would be named ODDSMITH_*, as the settings are.
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: oddsmith
          image: registry.example/oddsmith:0.2.0
          envFrom:
            - secretRef: {name: oddsmith}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe:
            httpGet: {path: /health, port: http}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}  # Traffic still arrives while the endpoint is being removed.
          # The server, its cache, the scoring lane and the workers' libraries are allowed 2 GiB. The two slots share
          # the rest, and refuse work that would not fit.
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {cpu: "2", memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: uploads, mountPath: /tmp}
      volumes:
        - name: uploads
          emptyDir: {sizeLimit: 8Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: oddsmith
spec:
  selector: {app: oddsmith}
  ports:
    - {name: http, port: 80, targetPort: http}
