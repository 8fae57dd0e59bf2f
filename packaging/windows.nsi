; For one user, with no administrator. Silent: /S, and last /D=FOLDER without quotes.
Target amd64-unicode
RequestExecutionLevel user
SetCompressor zlib
Name "Obverse ${VERSION}"
OutFile "${OUT}"
Icon "${STAGE}/runtime/obverse.ico"
InstallDir "$LOCALAPPDATA\Obverse-app"
!define LISTED "Software\Microsoft\Windows\CurrentVersion\Uninstall\Obverse"
!define LAUNCH "-I -m obverse.gui.launch"
InstallDirRegKey HKCU "${LISTED}" "InstallLocation"
Page directory
Page instfiles
UninstPage uninstConfirm
UninstPage instfiles

Section
  ; Only a runtime folder that we made is replaced, and renaming it fails while Obverse is running.
  IfFileExists "$INSTDIR\runtime\*.*" 0 fresh
  IfFileExists "$INSTDIR\runtime\obverse.ico" 0 refuse
  ClearErrors
  Rename "$INSTDIR\runtime" "$INSTDIR\runtime-replaced"
  IfErrors refuse
  RMDir /r "$INSTDIR\runtime-replaced"
  Goto fresh
refuse:
  SetErrorLevel 2
  Abort "Close Obverse, or choose a folder that holds no other program."
fresh:
  SetOutPath "$INSTDIR\runtime"
  File "${STAGE}/runtime/obverse.ico"
  File /r /x obverse.ico "${STAGE}/runtime/*"
  SetOutPath "$INSTDIR"
  FileOpen $0 "$INSTDIR\obverse.cmd" w
  FileWrite $0 '@"%~dp0runtime\python.exe" -X utf8 ${LAUNCH} %*$\r$\n'
  FileClose $0
  WriteUninstaller "$INSTDIR\uninstall.exe"
  CreateShortcut "$SMPROGRAMS\Obverse.lnk" "$INSTDIR\runtime\pythonw.exe" "${LAUNCH}" "$INSTDIR\runtime\obverse.ico"
  WriteRegStr HKCU "Software\Classes\.obverse" "" "Obverse.Study"
  WriteRegStr HKCU "Software\Classes\Obverse.Study" "" "Obverse study"
  WriteRegStr HKCU "Software\Classes\Obverse.Study\DefaultIcon" "" "$INSTDIR\runtime\obverse.ico"
  WriteRegStr HKCU "Software\Classes\Obverse.Study\shell\open\command" "" '"$INSTDIR\runtime\pythonw.exe" ${LAUNCH} "%1"'
  WriteRegStr HKCU "${LISTED}" "DisplayName" "Obverse"
  WriteRegStr HKCU "${LISTED}" "DisplayVersion" "${VERSION}"
  WriteRegStr HKCU "${LISTED}" "DisplayIcon" "$INSTDIR\runtime\obverse.ico"
  WriteRegStr HKCU "${LISTED}" "InstallLocation" "$INSTDIR"
  WriteRegStr HKCU "${LISTED}" "UninstallString" '"$INSTDIR\uninstall.exe"'
SectionEnd

Section Uninstall
  RMDir /r "$INSTDIR\runtime"
  RMDir /r "$LOCALAPPDATA\obverse\Cache"
  Delete "$INSTDIR\obverse.cmd"
  Delete "$INSTDIR\uninstall.exe"
  RMDir "$INSTDIR"
  Delete "$SMPROGRAMS\Obverse.lnk"
  DeleteRegKey HKCU "Software\Classes\.obverse"
  DeleteRegKey HKCU "Software\Classes\Obverse.Study"
  DeleteRegKey HKCU "${LISTED}"
SectionEnd
