apiVersion: v2
name: basalt
description: Columnar storage for continuous profiling, on one volume or on a shared bucket
type: application
version: 0.1.0
appVersion: 0.1.0
