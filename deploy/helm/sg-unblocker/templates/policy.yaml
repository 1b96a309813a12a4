{{- $acts := ne (toString (dig "daemon" "dry_run" true .Values.policy)) "true" }}
{{- if and (or $acts (gt (int .Values.replicas) 1)) (not (dig "state" "dynamodb_table" "" .Values.policy)) }}
{{- fail "set policy.state.dynamodb_table: a SQLite journal would die with its pod" }}
{{- end }}
{{- if dig "notify" "webhook_url" "" .Values.policy }}
{{- fail "a ConfigMap is no place for policy.notify.webhook_url; use webhookSecret" }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  policy.yaml: |
    {{- toYaml .Values.policy | nindent 4 }}
