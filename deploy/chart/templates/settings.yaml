apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "tussle.name" . }}
  labels:
    {{- include "tussle.labels" . | nindent 4 }}
data:
  tussle.yaml: |
    {{- toYaml .Values.config | nindent 4 }}
{{- if .Values.secretEnv }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "tussle.name" . }}-env
  labels:
    {{- include "tussle.labels" . | nindent 4 }}
data:
  {{- range $name, $value := .Values.secretEnv }}
  {{ quote $name }}: {{ toString $value | b64enc | quote }}
  {{- end }}
{{- end }}
