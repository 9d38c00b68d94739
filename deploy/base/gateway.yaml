apiVersion: v1
kind: Namespace
metadata:
  name: funcboard
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: funcboard
  namespace: funcboard
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: funcboard
  namespace: funcboard
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: funcboard
  template:
    metadata:
      labels:
        app.kubernetes.io/name: funcboard
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
    spec:
      serviceAccountName: funcboard
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: funcboard
      containers:
        - name: funcboard
          image: funcboard
          args:
            - serve
            - --team=/etc/funcboard/team.toml
            - --listen=0.0.0.0:8080
            - --metrics-listen=0.0.0.0:9090
          envFrom:
            # FUNCBOARD_CLIENT_SECRET and FUNCBOARD_COOKIE_KEY
            - secretRef:
                name: funcboard
          ports:
            - name: http
              containerPort: 8080
            - name: metrics
              containerPort: 9090
          # The main port answers only to the public host name.
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 2
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
          resources:
            requests:
              cpu: 50m
              memory: 128Mi
            limits:
              memory: 1Gi
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: config
              mountPath: /etc/funcboard
              readOnly: true
      volumes:
        - name: config
          configMap:
            name: funcboard
---
# The metrics port is left out, so that no ingress can publish it.
apiVersion: v1
kind: Service
metadata:
  name: funcboard
  namespace: funcboard
spec:
  selector:
    app.kubernetes.io/name: funcboard
  ports:
    - name: http
      port: 80
      targetPort: http
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: funcboard
  namespace: funcboard
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: funcboard
