<Profile version="1.1" start="2026-03-01T03:00:00.000Z" end="2026-03-01T03:10:00.000Z"><SampleInfo>
<Source id="0" host="web1" start="2026-03-01T03:00:00.000Z" end="2026-03-01T03:10:00.000Z" stepSeconds="600" peak="2026-03-01T03:05:00.000Z"/>
<Event id="0" name="cpu-clock" unit="nanoseconds">
<Cpu id="0" source="0" pmc="0" samples="27055" lost="3095" throttled="0"/>
<Loss source="0" lost="3095"/></Event></SampleInfo>
<SymbolDataList><SymbolData id="s1" name="scan" module="/bin/app" address="0x1" size="0">
<VmaOffsetTickList><VmaOffsetTick id="t1" offset="0"/></VmaOffsetTickList>
<CallSiteList><CallSite id="c1" offset="0"/></CallSiteList></SymbolData><SymbolData id="s2" name="main" module="/bin/app" address="0x2" size="0">
<VmaOffsetTickList><VmaOffsetTick id="t2" offset="0"/></VmaOffsetTickList>
<CallSiteList><CallSite id="c2" offset="0"/></CallSiteList></SymbolData><SymbolData id="s3" name="parse" module="/bin/cc" address="0x3" size="0">
<VmaOffsetTickList><VmaOffsetTick id="t3" offset="0"/></VmaOffsetTickList>
<CallSiteList><CallSite id="c3" offset="0"/></CallSiteList></SymbolData><SymbolData id="s4" name="[thinned]" module="[thinned]" address="0x4" size="0">
<VmaOffsetTickList><VmaOffsetTick id="t4" offset="0"/></VmaOffsetTickList>
<CallSiteList><CallSite id="c4" offset="0"/></CallSiteList></SymbolData></SymbolDataList><ProcessList>
<Process source="0" pid="812" name="app"><Thread tid="812" name="app"><StackList>
<Stack frames="t1 c2"><Count event="0" samples="26955" weight="269550000000"
 missedWeight="29950000000"/></Stack></StackList></Thread></Process>
<Process source="0" pid="2147483647" merged="40" name="cc"><Thread tid="2147483647" name="cc">
<StackList><Stack frames="t3 c4 c2"><Count event="0" samples="100" weight="1000000000" at="300*100"
 missedWeight="1000000000" atMissedWeights="1000000000"/></Stack></StackList></Thread></Process>
</ProcessList></Profile>