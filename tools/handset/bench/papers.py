"""The papers whose figures stand beside ours, by their column headings."""

# Securing Android-Powered Mobile Devices Using SELinux
ANDROID = "Android paper"
# Reducing Resource Consumption of SELinux for Embedded Systems with Contributions to
# Open-Source Ecosystems, before and after its tuning
EMBEDDED = "embedded paper"
EMBEDDED_TUNED = "embedded, tuned"
# SELinux and grsecurity: A Case Study Comparing Linux Security Kernel Enhancements
CASE_STUDY = "case study"
