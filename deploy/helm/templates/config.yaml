{{- $config := .Values.config -}}
{{- $_ := required "set config.kafka.brokers: see values.yaml for an example" $config.kafka -}}
{{- with regexFind "\"([a-z.]*[._](password|secret)|ssl.key.pem|password|private_key|private_key_passphrase|client_secret|secret_access_key|account_key|credentials|token|mask_key)\":([^\"{n]|\"[^$\"]|\"\\$[^{])" (omit $config "rules" | toJson) }}
{{- fail (printf "a %s is written in config, which goes into a ConfigMap: put it in a Secret, and write { file: /secrets/NAME/KEY }" (regexFind "\"[^\"]+\"" .)) }}
{{- end }}
{{- if regexMatch "^\"[^$]" (dig "webhook" "url" nil $config | toJson) }}
{{- fail "webhook.url is written in config, which goes into a ConfigMap: put it in a Secret, and write { file: /secrets/NAME/KEY }" }}
{{- end }}
{{- with regexFind "\"/secrets/[^/\"]*\"" (toJson $config) }}
{{- fail (printf "%s names no Secret's key: write /secrets/NAME/KEY" .) }}
{{- end }}
{{- range $name, $destination := $config.destinations }}
{{- if not (kindIs "string" (dig "warehouse" "" ($destination.databricks | default dict))) }}
{{- fail (printf "config.destinations.%s.databricks.warehouse was read as a number, which can lose digits: put it in quotes, or use --set-string" $name) }}
{{- end }}
{{- end }}
{{- range $overrides, $section := dict "extractors" "sources" "sinks" "destinations" }}
{{- range $name, $_ := get $.Values $overrides }}
{{- if not (hasKey (get $config $section | default dict) $name) }}
{{- fail (printf "%s.%s is not one of config.%s: correct its name, or remove it" $overrides $name $section) }}
{{- end }}
{{- end }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "skidway.fullname" . }}
  labels: {{- include "skidway.labels" . | nindent 4 }}
data:
  skidway.yaml: {{ set (deepCopy $config) "name" (include "skidway.pipeline" .) | toYaml | toYaml | indent 2 | trim }}
