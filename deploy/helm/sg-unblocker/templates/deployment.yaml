apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ .Chart.Name }}
      app.kubernetes.io/instance: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: {{ .Chart.Name }}
        app.kubernetes.io/instance: {{ .Release.Name }}
      annotations:
        # The daemon reads its policy once, so a change must replace the pods.
        checksum/policy: {{ toString .Values.policy | sha256sum | quote }}
        {{- range $key, $value := .Values.podAnnotations }}
        {{ $key }}: {{ quote $value }}
        {{- end }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      terminationGracePeriodSeconds: 120
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: sg-unblocker
          image: {{ required "set image" .Values.image | quote }}
          env:
            - {name: AWS_REGION, value: {{ required "set region" .Values.region | quote }}}
            - {name: SG_UNBLOCKER_CONFIG, value: /etc/sg-unblocker/policy.yaml}
            {{- with .Values.dynamodbTable }}
            - {name: SG_UNBLOCKER_DYNAMODB_TABLE, value: {{ quote . }}}
            {{- end }}
            {{- with .Values.queueUrl }}
            - {name: SG_UNBLOCKER_QUEUE_URL, value: {{ quote . }}}
            {{- end }}
            {{- with .Values.snsTopic }}
            - {name: SG_UNBLOCKER_SNS_TOPIC, value: {{ quote . }}}
            {{- end }}
            {{- with .Values.webhookSecret }}
            - name: SG_UNBLOCKER_WEBHOOK_URL
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: url}
            {{- end }}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            failureThreshold: 12
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 10
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: policy, mountPath: /etc/sg-unblocker, readOnly: true}
            - {name: state, mountPath: /state}
      volumes:
        - name: policy
          configMap: {name: {{ .Release.Name }}}
        - name: state
          emptyDir: {}
