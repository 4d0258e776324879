apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "sluicebox.name" . }}
  labels: {{- include "sluicebox.labels" . | nindent 4 }}
data:
  pipeline.toml: |
    memory = "{{ int .Values.memoryMiB }}MiB"
    drain_timeout = "{{ int .Values.drainSeconds }}s"
    scratch_size = "{{ int .Values.scratchGiB }}GiB"
    {{- .Values.pipeline | nindent 4 }}
