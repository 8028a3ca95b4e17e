OWN_PARTS += dotnet dotnet-arm64
FULL_dotnet = tests/dotnet tests/guest/test_dotnet_kernels.py
FULL_dotnet-arm64 = tests/guest/test_dotnet_arm64.py
