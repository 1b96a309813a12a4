apiVersion: v2
name: sg-unblocker
description: Frees and deletes AWS security groups that are tagged or whose deletion has stalled.
version: 0.1.0
