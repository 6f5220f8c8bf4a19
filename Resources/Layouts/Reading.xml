<layout type="horizontal" split="true">
  <item splitSize="350">
    <view class="vtkMRMLSliceNode" singletontag="WBDWIMip">
      <property name="orientation" action="default">Coronal</property>
      <property name="viewlabel" action="default">W1</property>
      <property name="viewcolor" action="default">#9aa3ad</property>
      <property name="viewgroup" action="default">7392</property>
    </view>
  </item>
  <item splitSize="390">
    <layout type="vertical" split="true">
      <item splitSize="500">
        <view class="vtkMRMLSliceNode" singletontag="WBDWIAxial">
          <property name="orientation" action="default">Axial</property>
          <property name="viewlabel" action="default">W2</property>
          <property name="viewcolor" action="default">#f34a33</property>
          <property name="viewgroup" action="default">7391</property>
        </view>
      </item>
      <item splitSize="500">
        <view class="vtkMRMLSliceNode" singletontag="WBDWIAdc">
          <property name="orientation" action="default">Axial</property>
          <property name="viewlabel" action="default">W3</property>
          <property name="viewcolor" action="default">#edd54c</property>
          <property name="viewgroup" action="default">7391</property>
        </view>
      </item>
    </layout>
  </item>
  <item splitSize="260">
    <view class="vtkMRMLSliceNode" singletontag="WBDWICoronal">
      <property name="orientation" action="default">Coronal</property>
      <property name="viewlabel" action="default">W4</property>
      <property name="viewcolor" action="default">#6eb04b</property>
      <property name="viewgroup" action="default">7391</property>
    </view>
  </item>
</layout>
