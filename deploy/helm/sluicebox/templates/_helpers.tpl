{{- define "sluicebox.name" -}}
{{- $prefixed := printf "%s-%s" .Release.Name .Chart.Name -}}
{{- ternary .Release.Name $prefixed (contains .Chart.Name .Release.Name) | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "sluicebox.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (include "sluicebox.name" .) -}}
{{- end -}}

{{- define "sluicebox.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "sluicebox.labels" -}}
{{ include "sluicebox.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}
