{{- if .Values.autoscaling.enabled }}
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: {{ include "sluicebox.name" . }}
  labels: {{- include "sluicebox.labels" . | nindent 4 }}
spec:
  podIdentity:
    provider: aws
    identityOwner: {{ quote .Values.autoscaling.identityOwner }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ include "sluicebox.name" . }}
  labels: {{- include "sluicebox.labels" . | nindent 4 }}
spec:
  scaleTargetRef:
    name: {{ include "sluicebox.name" . }}
  minReplicaCount: {{ int .Values.autoscaling.minReplicas }}
  maxReplicaCount: {{ int .Values.autoscaling.maxReplicas }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # An empty queue may mean that the fleet is just large enough, so it shrinks slowly.
        scaleDown:
          stabilizationWindowSeconds: 300
          policies:
            - { type: Percent, value: 20, periodSeconds: 120 }
  triggers:
    - type: aws-sqs-queue
      authenticationRef:
        name: {{ include "sluicebox.name" . }}
      metadata:
        queueURL: {{ required "autoscaling needs queueUrl" .Values.queueUrl | quote }}
        awsRegion: {{ required "autoscaling needs region" .Values.region | quote }}
        queueLength: {{ int .Values.autoscaling.messagesPerWorker | quote }}
        # One worker that keeps up may hold hundreds of messages. Only those that wait call for more.
        scaleOnInFlight: "false"
{{- end }}
