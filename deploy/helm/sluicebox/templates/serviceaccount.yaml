apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "sluicebox.serviceAccount" . }}
  labels: {{- include "sluicebox.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.roleArn }}
  annotations:
    eks.amazonaws.com/role-arn: {{ quote . }}
  {{- end }}
# Workers never call the Kubernetes API. EKS mounts a token of its own for AWS.
automountServiceAccountToken: false
