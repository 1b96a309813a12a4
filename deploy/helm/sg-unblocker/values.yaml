# Required: the image built from this repository's Dockerfile, in your registry.
image: ""
# Required: the region of the table.
region: ""
# The daemon's role, for IRSA. Leave it empty with EKS Pod Identity.
roleArn: ""

# The policy file's text, which the daemon gets unchanged: --set-file policy=policy.yaml
policy: |
  daemon: {dry_run: true}
# Name these three here or in the policy. Acting, or a second replica, needs the table.
dynamodbTable: ""
queueUrl: ""
snsTopic: ""
# The name of a Secret whose key `url` is the webhook's URL.
webhookSecret: ""

replicas: 1
resources:
  requests: {cpu: 250m, memory: 512Mi}
  limits: {memory: 2Gi}
podAnnotations:
  prometheus.io/scrape: "true"
  prometheus.io/port: "8080"
imagePullSecrets: []
nodeSelector: {}
tolerations: []
