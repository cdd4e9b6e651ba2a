<?xml version="1.0" encoding="UTF-8"?>
<!-- Nodes ask to be reached by UDP alone. sm_bootstrap/ros/transport.py says why. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <participant profile_name="sm_bootstrap" is_default_profile="true">
    <rtps>
      <defaultUnicastLocatorList>
        <locator><udpv4/></locator>
      </defaultUnicastLocatorList>
      <!-- Room for a camera's image, as far as net.core.rmem_max allows. -->
      <listenSocketBufferSize>4194304</listenSocketBufferSize>
    </rtps>
  </participant>
</profiles>
