{{- range $name, $destination := .Values.config.destinations }}
{{- $pod := mergeOverwrite (deepCopy $.Values.pod) (deepCopy $.Values.sink) (get $.Values.sinks $name | default dict) }}
{{- $isFile := not (empty $destination.duckdb) }}
{{- if and $isFile (not (hasPrefix "/data/" $destination.duckdb.path)) }}
{{- fail (printf "config.destinations.%s.duckdb.path must start with /data/, where its volume is" $name) }}
{{- end }}
{{- $folder := dig "files" "path" "://" $destination | toString }}
{{- $isKept := or (contains "://" $folder) (hasPrefix "${" $folder) }}
{{- range $pod.extraVolumeMounts }}
{{- $isKept = or $isKept (hasPrefix (printf "%s/" (trimSuffix "/" .mountPath)) (printf "%s/" $folder)) }}
{{- end }}
{{- if not $isKept }}
{{- fail (printf "config.destinations.%s.files.path is on no volume: name a bucket, or a folder under one of sinks.%s.extraVolumeMounts" $name $name) }}
{{- end }}
{{- $own := set (omit $.Values.config "sources" "destinations" "mask_key") "destination" $destination }}
---
{{- /* Sinks answer the API, so any change of the config restarts them. */}}
{{ include "skidway.workload" (dict
  "root" $ "component" "sink" "name" $name "isSingle" $isFile "pod" $pod "data" (ternary "claimed" "" $isFile)
  "args" (list "sink" (printf "--destination=%s" $name)) "uses" $own "reads" $.Values.config) }}
{{- end }}
