apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "basalt.metadata" . | nindent 2 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
