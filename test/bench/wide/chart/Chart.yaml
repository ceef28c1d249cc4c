apiVersion: v2
name: apps
version: 1.0.0
description: Small applications of five objects each.
