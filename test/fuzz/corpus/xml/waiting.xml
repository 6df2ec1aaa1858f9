<?xml version="1.0" encoding="UTF-8"?>
<Profile version="1.1" start="2026-03-01T10:00:00.500Z" end="2026-03-01T10:00:20.000Z">
  <SampleInfo>
    <Source id="0" host="shop1" start="2026-03-01T10:00:00.500Z" end="2026-03-01T10:00:20.000Z" waitingFrequency="1">
      <Machine memoryLimit="8589934592">
        <Usage at="0" atMs="500" seconds="19.5" stealNs="20000000" cpuPressureNs="3200000000" memoryPressureNs="0" ioPressureNs="2900000000" memory="2147483648"/>
      </Machine>
      <CgroupList>
        <Cgroup path="/system.slice/app.service" cpuLimit="0.5" memoryLimit="1073741824">
          <Usage at="0" atMs="500" seconds="9.5" cpuNs="10000000" throttledNs="0" periods="0" throttledPeriods="0" oomKills="0" memoryStart="80000000" memoryPeak="80000000" memory="80000000" cpuLimit="0"/>
          <Usage at="10" seconds="10" cpuNs="4990000000" throttledNs="3100000000" periods="100" throttledPeriods="62" oomKills="0" readBytes="0" writtenBytes="4096" memoryStart="80000000" memoryPeak="81264640" memory="81264640"/>
        </Cgroup>
      </CgroupList>
    </Source>
    <Event id="0" name="cpu-clock" frequency="50" unit="nanoseconds">
      <Cpu id="0" source="0" pmc="0" samples="250" lost="0" throttled="0"/>
    </Event>
    <Count event="0" samples="250" weight="5000000000"/>
  </SampleInfo>
  <SymbolDataList>
    <SymbolData id="s1" name="main" module="/bin/app" address="0x1000" size="64">
      <SampleInfo><Count event="0" samples="250" weight="5000000000"/></SampleInfo>
      <VmaOffsetTickList>
        <VmaOffsetTick id="t1" offset="0"><Count event="0" samples="250" weight="5000000000"/></VmaOffsetTick>
      </VmaOffsetTickList>
      <CallSiteList>
        <CallSite id="c1" offset="20"/>
      </CallSiteList>
    </SymbolData>
    <SymbolData id="s2" name="fsync" module="/lib/libc.so.6" address="0x2000" size="32">
      <SampleInfo/>
      <CallSiteList>
        <CallSite id="c2" offset="8"/>
      </CallSiteList>
    </SymbolData>
    <SymbolData id="s3" name="accept" module="/lib/libc.so.6" address="0x3000" size="32">
      <SampleInfo/>
      <CallSiteList>
        <CallSite id="c3" offset="8"/>
      </CallSiteList>
    </SymbolData>
  </SymbolDataList>
  <ProcessList>
    <Process source="0" pid="812" name="app" cgroup="/system.slice/app.service" uid="33" user="www-data" parentPid="811" parent="sh" ancestor="systemd" arguments="app --title 'a &amp; b'">
      <SampleInfo><Count event="0" samples="250" weight="5000000000"/></SampleInfo>
      <Thread tid="815" name="worker-1">
        <SampleInfo><Count event="0" samples="250" weight="5000000000"/></SampleInfo>
        <Module name="/bin/app">
          <SampleInfo><Count event="0" samples="250" weight="5000000000"/></SampleInfo>
          <Symbol refid="s1"><SampleInfo><Count event="0" samples="250" weight="5000000000"/></SampleInfo></Symbol>
        </Module>
        <StackList>
          <Stack frames="t1"><Count event="0" samples="250" weight="5000000000" at="10*50 11*50 15*50 16*50 17*50"/></Stack>
        </StackList>
        <WaitList>
          <Wait kind="disk" on="/srv/app.db" frames="c2 c1" samples="3" weight="3000000000" at="12 13 14"/>
        </WaitList>
      </Thread>
      <UsageList>
        <Usage at="10" seconds="10" memoryStart="70000000" memoryPeak="71000000" memory="71000000"/>
      </UsageList>
    </Process>
    <Process source="0" pid="900" name="listener" uid="0" user="root" parentPid="1" parent="systemd">
      <SampleInfo/>
      <Thread tid="900" name="listener">
        <SampleInfo/>
        <StackList/>
        <WaitList>
          <Wait kind="idle" truncated="true" frames="c3" samples="2" weight="1900000000" at="1 2" atWeights="900000000 1000000000"/>
        </WaitList>
      </Thread>
    </Process>
  </ProcessList>
</Profile>
