ruleDirs: [peer]
languageGlobs:
  cpp: ["*.cu", "*.cuh"]
