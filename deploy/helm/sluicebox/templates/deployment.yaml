{{- $memory := printf "%dMi" (div (mul .Values.memoryMiB 5) 4) -}}
{{- $scratch := printf "%dGi" (add .Values.scratchGiB 1) -}}
{{- $variables := dict "AWS_REGION" "region" "QUEUE_URL" "queueUrl" "KAFKA_BROKERS" "kafkaBrokers" "KAFKA_TOPIC" "kafkaTopic" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "sluicebox.name" . }}
  labels: {{- include "sluicebox.labels" . | nindent 4 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ int .Values.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- include "sluicebox.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "sluicebox.labels" . | nindent 8 }}
      annotations:
        # A worker reads its file once, so a change has to replace the pods.
        checksum/pipeline: {{ include (print .Template.BasePath "/configmap.yaml") . | sha256sum | quote }}
        {{- range $name, $value := .Values.podAnnotations }}
        {{ quote $name }}: {{ quote $value }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "sluicebox.serviceAccount" . }}
      terminationGracePeriodSeconds: {{ add .Values.drainSeconds 10 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: worker
          image: {{ printf "%s:%s" (required "set image.repository" .Values.image.repository) (.Values.image.tag | default .Chart.AppVersion | toString) | quote }}
          env:
            {{- range $name, $key := $variables }}
            {{- if get $.Values $key }}
            - { name: {{ $name }}, value: {{ get $.Values $key | quote }} }
            {{- else if and (contains (printf "${%s}" $name) $.Values.pipeline) (not (hasKey $.Values.env $name)) }}
            {{- fail (printf "set %s: the pipeline file names ${%s}" $key $name) }}
            {{- end }}
            {{- end }}
            {{- range $name, $value := .Values.env }}
            - { name: {{ quote $name }}, value: {{ quote $value }} }
            {{- end }}
          ports:
            - { name: http, containerPort: 9464 }
          # /healthz stays good through an outage of Kafka or AWS, which a restart would not mend.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          # This halts a rollout whose new pods cannot work.
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: {{ quote .Values.cpus }}, memory: {{ $memory }}, ephemeral-storage: {{ $scratch }} }
            limits: { cpu: {{ quote .Values.cpus }}, memory: {{ $memory }} }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: pipeline, mountPath: /etc/sluicebox, readOnly: true }
            - { name: scratch, mountPath: /scratch }
            {{- if .Values.secretName }}
            - { name: secrets, mountPath: /run/secrets/sluicebox, readOnly: true }
            {{- end }}
      volumes:
        - name: pipeline
          configMap: { name: {{ include "sluicebox.name" . }} }
        - name: scratch
          emptyDir: { sizeLimit: {{ $scratch }} }
        {{- with .Values.secretName }}
        - name: secrets
          secret: { secretName: {{ quote . }} }
        {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- range $key, $value := pick .Values "nodeSelector" "tolerations" "affinity" }}
      {{- with $value }}
      {{ $key }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
