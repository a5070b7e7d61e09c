showIdentity(readTrace());
installTheme(() => {});
