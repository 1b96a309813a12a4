apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}
  {{- with .Values.roleArn }}
  annotations:
    eks.amazonaws.com/role-arn: {{ quote . }}
  {{- end }}
# The daemon never calls Kubernetes. EKS mounts a token of its own for AWS.
automountServiceAccountToken: false
