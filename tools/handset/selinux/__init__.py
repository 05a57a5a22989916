"""What is SELinux's and not ours: queries, CIL, context files and AVC records."""
