{{- if kindIs "map" .Values.policy }}
{{- fail "policy must be the policy file's text, not a map: Helm turns tag values such as yes and 1.10 into true and 1.1, which then protect nothing. Change `policy:` to `policy: |` in your values file, or pass --set-file policy=policy.yaml" }}
{{- end }}
{{- $text := toString (default "" .Values.policy) }}
{{- if contains "\x00" $text }}
{{- fail "policy is not UTF-8; save it as UTF-8" }}
{{- end }}

{{- /* Parsed only for these checks. The daemon gets the text. */}}
{{- $policy := fromYaml $text }}
{{- if not $policy }}
{{- fail "policy is empty: it sets no key. Leave it out for a dry run with the defaults" }}
{{- end }}
{{- with $policy.Error }}
{{- fail (print "policy is not YAML with key: value pairs; pass --set-file policy=policy.yaml (" . ")") }}
{{- end }}
{{- $acts := not (has (toString ($policy.daemon).dry_run) (list "true" "<nil>")) }}
{{- $table := or .Values.dynamodbTable ($policy.state).dynamodb_table }}
{{- if and (or $acts (gt (int .Values.replicas) 1)) (not $table) }}
{{- fail "set dynamodbTable, or state.dynamodb_table in the policy: a SQLite journal would die with its pod" }}
{{- end }}
{{- if ($policy.notify).webhook_url }}
{{- fail "a ConfigMap is no place for the policy's notify.webhook_url; use webhookSecret" }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  {{- /* A block would change line endings, and Helm deletes "<no value>" from what it renders. */}}
  policy.yaml: {{ quote $text | replace "<" "\\x3c" }}
