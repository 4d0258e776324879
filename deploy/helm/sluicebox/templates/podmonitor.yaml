{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "sluicebox.name" . }}
  labels:
    {{- include "sluicebox.labels" . | nindent 4 }}
    {{- range $name, $value := .Values.podMonitor.labels }}
    {{ quote $name }}: {{ quote $value }}
    {{- end }}
spec:
  selector:
    matchLabels: {{- include "sluicebox.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
{{- end }}
