#include "dropin/cuda/roles.hpp"

namespace rill::dropin::cuda {
namespace {

constexpr int kNone = Classification::kNone;

struct Group {
  Role role;
  int subject;
  std::string_view names;  // separated by spaces
};

// Every export of CUDA 13.0. The subject of kQueryFunction and kSetKernel is the function, that of
// kSetFunction is the value, and that of kSynchronizeContext is the context.
constexpr Group kGroups[] = {
    {Role::kHarmless, kNone,
     "cuArray3DGetDescriptor cuArray3DGetDescriptor_v2 cuArrayGetDescriptor "
     "cuArrayGetDescriptor_v2 cuCtxGetApiVersion cuCtxGetCacheConfig cuCtxGetCurrent "
     "cuCtxGetDevResource cuCtxGetDevice cuCtxGetDevice_v2 cuCtxGetExecAffinity cuCtxGetFlags "
     "cuCtxGetId cuCtxGetLimit cuCtxGetSharedMemConfig cuCtxGetStreamPriorityRange "
     "cuCtxPopCurrent cuCtxPopCurrent_v2 cuCtxPushCurrent cuCtxPushCurrent_v2 cuCtxSetCurrent "
     "cuDeviceCanAccessPeer cuDeviceComputeCapability cuDeviceGet cuDeviceGetAttribute "
     "cuDeviceGetByPCIBusId cuDeviceGetCount cuDeviceGetDevResource "
     "cuDeviceGetExecAffinitySupport cuDeviceGetHostAtomicCapabilities cuDeviceGetLuid "
     "cuDeviceGetName cuDeviceGetNvSciSyncAttributes cuDeviceGetP2PAtomicCapabilities "
     "cuDeviceGetP2PAttribute cuDeviceGetPCIBusId cuDeviceGetProperties "
     "cuDeviceGetTexture1DLinearMaxWidth cuDeviceGetUuid cuDeviceGetUuid_v2 "
     "cuDevicePrimaryCtxGetState cuDeviceTotalMem cuDeviceTotalMem_v2 cuDriverGetVersion "
     "cuEventElapsedTime cuEventElapsedTime_v2 cuGetErrorName cuGetErrorString "
     "cuGetExportTable cuInit cuLogsCurrent cuLogsDumpToFile cuLogsDumpToMemory "
     "cuLogsRegisterCallback cuLogsUnregisterCallback cuMemGetAddressRange "
     "cuMemGetAddressRange_v2 cuMemGetAllocationGranularity cuMemGetInfo cuMemGetInfo_v2 "
     "cuMemHostGetDevicePointer cuMemHostGetDevicePointer_v2 cuMemHostGetFlags "
     "cuModuleGetLoadingMode cuPointerGetAttribute cuPointerGetAttributes cuStreamGetAttribute "
     "cuStreamGetCaptureInfo cuStreamGetCaptureInfo_v2 cuStreamGetCaptureInfo_v3 "
     "cuStreamGetCtx cuStreamGetCtx_v2 cuStreamGetDevice cuStreamGetFlags cuStreamGetGreenCtx "
     "cuStreamGetId cuStreamGetPriority cuStreamIsCapturing cuSurfObjectGetResourceDesc "
     "cuTensorMapEncodeIm2col cuTensorMapEncodeIm2colWide cuTensorMapEncodeTiled "
     "cuTensorMapReplaceAddress cuTexObjectGetResourceDesc cuTexObjectGetResourceViewDesc "
     "cuTexObjectGetTextureDesc cuThreadExchangeStreamCaptureMode cuUserObjectCreate "
     "cuUserObjectRelease cuUserObjectRetain"},
    {Role::kMayBlock, kNone,
     "cuArray3DCreate cuArray3DCreate_v2 cuArrayCreate cuArrayCreate_v2 "
     "cuArrayGetMemoryRequirements cuArrayGetPlane cuArrayGetSparseProperties "
     "cuCoredumpGetAttribute cuCoredumpGetAttributeGlobal cuCoredumpSetAttribute "
     "cuCoredumpSetAttributeGlobal cuCtxCreate cuCtxCreate_v2 cuCtxCreate_v3 cuCtxCreate_v4 "
     "cuCtxFromGreenCtx cuDevResourceGenerateDesc cuDevSmResourceSplitByCount "
     "cuDeviceGetDefaultMemPool cuDeviceGetGraphMemAttribute cuDeviceGetMemPool "
     "cuDeviceRegisterAsyncNotification cuDeviceSetGraphMemAttribute cuDeviceSetMemPool "
     "cuDeviceUnregisterAsyncNotification cuExternalMemoryGetMappedBuffer "
     "cuExternalMemoryGetMappedMipmappedArray cuFlushGPUDirectRDMAWrites "
     "cuGraphAddBatchMemOpNode cuGraphAddChildGraphNode cuGraphAddDependencies "
     "cuGraphAddDependencies_v2 cuGraphAddEmptyNode cuGraphAddEventRecordNode "
     "cuGraphAddEventWaitNode cuGraphAddExternalSemaphoresSignalNode "
     "cuGraphAddExternalSemaphoresWaitNode cuGraphAddHostNode cuGraphAddKernelNode "
     "cuGraphAddKernelNode_v2 cuGraphAddMemAllocNode cuGraphAddMemFreeNode "
     "cuGraphAddMemcpyNode cuGraphAddMemsetNode cuGraphAddNode cuGraphAddNode_v2 "
     "cuGraphBatchMemOpNodeGetParams cuGraphBatchMemOpNodeSetParams "
     "cuGraphChildGraphNodeGetGraph cuGraphClone cuGraphConditionalHandleCreate cuGraphCreate "
     "cuGraphDebugDotPrint cuGraphDestroy cuGraphDestroyNode cuGraphEventRecordNodeGetEvent "
     "cuGraphEventRecordNodeSetEvent cuGraphEventWaitNodeGetEvent cuGraphEventWaitNodeSetEvent "
     "cuGraphExecBatchMemOpNodeSetParams cuGraphExecChildGraphNodeSetParams cuGraphExecDestroy "
     "cuGraphExecEventRecordNodeSetEvent cuGraphExecEventWaitNodeSetEvent "
     "cuGraphExecExternalSemaphoresSignalNodeSetParams "
     "cuGraphExecExternalSemaphoresWaitNodeSetParams cuGraphExecGetFlags "
     "cuGraphExecHostNodeSetParams cuGraphExecKernelNodeSetParams "
     "cuGraphExecKernelNodeSetParams_v2 cuGraphExecMemcpyNodeSetParams "
     "cuGraphExecMemsetNodeSetParams cuGraphExecNodeSetParams cuGraphExecUpdate "
     "cuGraphExecUpdate_v2 cuGraphExternalSemaphoresSignalNodeGetParams "
     "cuGraphExternalSemaphoresSignalNodeSetParams cuGraphExternalSemaphoresWaitNodeGetParams "
     "cuGraphExternalSemaphoresWaitNodeSetParams cuGraphGetEdges cuGraphGetEdges_v2 "
     "cuGraphGetNodes cuGraphGetRootNodes cuGraphHostNodeGetParams cuGraphHostNodeSetParams "
     "cuGraphInstantiate cuGraphInstantiateWithFlags cuGraphInstantiateWithParams "
     "cuGraphInstantiate_v2 cuGraphKernelNodeCopyAttributes cuGraphKernelNodeGetAttribute "
     "cuGraphKernelNodeGetParams cuGraphKernelNodeGetParams_v2 cuGraphKernelNodeSetAttribute "
     "cuGraphKernelNodeSetParams cuGraphKernelNodeSetParams_v2 cuGraphMemAllocNodeGetParams "
     "cuGraphMemFreeNodeGetParams cuGraphMemcpyNodeGetParams cuGraphMemcpyNodeSetParams "
     "cuGraphMemsetNodeGetParams cuGraphMemsetNodeSetParams cuGraphNodeFindInClone "
     "cuGraphNodeGetDependencies cuGraphNodeGetDependencies_v2 cuGraphNodeGetDependentNodes "
     "cuGraphNodeGetDependentNodes_v2 cuGraphNodeGetEnabled cuGraphNodeGetType "
     "cuGraphNodeSetEnabled cuGraphNodeSetParams cuGraphReleaseUserObject "
     "cuGraphRemoveDependencies cuGraphRemoveDependencies_v2 cuGraphRetainUserObject "
     "cuGraphicsResourceGetMappedMipmappedArray cuGraphicsResourceGetMappedPointer "
     "cuGraphicsResourceGetMappedPointer_v2 cuGraphicsResourceSetMapFlags "
     "cuGraphicsResourceSetMapFlags_v2 cuGraphicsSubResourceGetMappedArray "
     "cuGreenCtxGetDevResource cuGreenCtxGetId cuGreenCtxStreamCreate cuImportExternalMemory "
     "cuImportExternalSemaphore cuIpcGetEventHandle cuIpcGetMemHandle cuIpcOpenEventHandle "
     "cuIpcOpenMemHandle cuIpcOpenMemHandle_v2 cuLibraryEnumerateKernels cuLibraryGetGlobal "
     "cuLibraryGetKernel cuLibraryGetKernelCount cuLibraryGetManaged cuLibraryGetModule "
     "cuLibraryGetUnifiedFunction cuLibraryLoadData cuLibraryLoadFromFile cuLinkAddData "
     "cuLinkAddData_v2 cuLinkAddFile cuLinkAddFile_v2 cuLinkComplete cuLinkCreate "
     "cuLinkCreate_v2 cuLinkDestroy cuMemAddressFree cuMemAddressReserve cuMemAdvise "
     "cuMemAdvise_v2 cuMemAlloc cuMemAllocHost cuMemAllocHost_v2 cuMemAllocManaged "
     "cuMemAllocPitch cuMemCreate cuMemExportToShareableHandle cuMemGetAccess "
     "cuMemGetAllocationPropertiesFromHandle cuMemGetDefaultMemPool "
     "cuMemGetHandleForAddressRange cuMemGetMemPool cuMemHostAlloc cuMemHostRegister "
     "cuMemHostRegister_v2 cuMemImportFromShareableHandle cuMemMap cuMemPoolCreate "
     "cuMemPoolExportPointer cuMemPoolExportToShareableHandle cuMemPoolGetAccess "
     "cuMemPoolGetAttribute cuMemPoolImportFromShareableHandle cuMemPoolImportPointer "
     "cuMemPoolSetAccess cuMemPoolSetAttribute cuMemPoolTrimTo cuMemRangeGetAttribute "
     "cuMemRangeGetAttributes cuMemRelease cuMemRetainAllocationHandle cuMemSetAccess "
     "cuMemSetMemPool cuMipmappedArrayCreate cuMipmappedArrayGetLevel "
     "cuMipmappedArrayGetMemoryRequirements cuMipmappedArrayGetSparseProperties "
     "cuModuleEnumerateFunctions cuModuleGetFunction cuModuleGetFunctionCount "
     "cuModuleGetGlobal cuModuleGetGlobal_v2 cuModuleGetSurfRef cuModuleGetTexRef cuModuleLoad "
     "cuModuleLoadData cuModuleLoadDataEx cuModuleLoadFatBinary cuMulticastAddDevice "
     "cuMulticastBindAddr cuMulticastBindMem cuMulticastCreate cuMulticastGetGranularity "
     "cuPointerSetAttribute cuProfilerInitialize cuProfilerStart cuProfilerStop "
     "cuStreamUpdateCaptureDependencies cuStreamUpdateCaptureDependencies_v2 "
     "cuSurfObjectCreate cuSurfRefGetArray cuTexObjectCreate cuTexRefCreate cuTexRefGetAddress "
     "cuTexRefGetAddressMode cuTexRefGetAddress_v2 cuTexRefGetArray cuTexRefGetBorderColor "
     "cuTexRefGetFilterMode cuTexRefGetFlags cuTexRefGetFormat cuTexRefGetMaxAnisotropy "
     "cuTexRefGetMipmapFilterMode cuTexRefGetMipmapLevelBias cuTexRefGetMipmapLevelClamp "
     "cuTexRefGetMipmappedArray"},
    {Role::kOnStream, kNone,
     "cuMemcpyAtoA_v2 cuMemcpyAtoD_v2 cuMemcpyDtoA_v2 cuMemcpyDtoD_v2 cuMemsetD16_v2 "
     "cuMemsetD2D16_v2 cuMemsetD2D32_v2 cuMemsetD2D8_v2 cuMemsetD32_v2 cuMemsetD8_v2"},
    {Role::kOnStream, 0,
     "cuLaunchHostFunc cuStreamAddCallback cuStreamAttachMemAsync cuStreamBatchMemOp "
     "cuStreamBatchMemOp_v2 cuStreamWaitValue32 cuStreamWaitValue32_v2 cuStreamWaitValue64 "
     "cuStreamWaitValue64_v2 cuStreamWriteValue32 cuStreamWriteValue32_v2 cuStreamWriteValue64 "
     "cuStreamWriteValue64_v2"},
    {Role::kOnStream, 1, "cuGraphUpload cuMemcpy2DAsync_v2 cuMemcpy3DAsync_v2 cuMemcpy3DPeerAsync"},
    {Role::kOnStream, 2,
     "cuGraphicsMapResources cuGraphicsUnmapResources cuMemAllocAsync cuMemMapArrayAsync"},
    {Role::kOnStream, 3,
     "cuMemAllocFromPoolAsync cuMemPrefetchAsync cuMemcpy3DBatchAsync_v2 cuMemcpyDtoHAsync_v2 "
     "cuMemcpyHtoDAsync_v2 cuSignalExternalSemaphoresAsync cuWaitExternalSemaphoresAsync"},
    {Role::kOnStream, 4,
     "cuMemBatchDecompressAsync cuMemDiscardBatchAsync cuMemPrefetchAsync_v2 "
     "cuMemcpy3DBatchAsync cuMemcpyAtoHAsync_v2 cuMemcpyHtoAAsync_v2"},
    {Role::kOnStream, 5,
     "cuMemcpyPeerAsync cuMemsetD2D16Async cuMemsetD2D32Async cuMemsetD2D8Async"},
    {Role::kOnStream, 7,
     "cuMemDiscardAndPrefetchBatchAsync cuMemPrefetchBatchAsync cuMemcpyBatchAsync_v2"},
    {Role::kOnStream, 8, "cuLaunchCooperativeKernel cuMemcpyBatchAsync"},
    {Role::kBlockingCopy, kNone,
     "cuMemcpy cuMemcpy2DUnaligned_v2 cuMemcpy2D_v2 cuMemcpy3D_v2 cuMemcpyAtoH_v2 "
     "cuMemcpyDtoH_v2 cuMemcpyHtoA_v2 cuMemcpyHtoD_v2"},
    {Role::kOnAllStreams, kNone,
     "cuArrayDestroy cuCtxRecordEvent cuCtxResetPersistingL2Cache cuCtxWaitEvent "
     "cuDestroyExternalMemory cuDestroyExternalSemaphore cuDeviceGraphMemTrim "
     "cuGraphicsUnregisterResource cuGreenCtxDestroy cuGreenCtxRecordEvent cuGreenCtxWaitEvent "
     "cuIpcCloseMemHandle cuLaunchCooperativeKernelMultiDevice cuMemFreeHost "
     "cuMemHostUnregister cuMemPoolDestroy cuMemUnmap cuMemcpy3DPeer cuMemcpyPeer "
     "cuMipmappedArrayDestroy cuMulticastUnbind cuSurfObjectDestroy cuTexObjectDestroy"},
    {Role::kRevoking, kNone, "cuCtxEnablePeerAccess cuCtxSetCacheConfig cuCtxSetSharedMemConfig"},
    {Role::kInvalidating, kNone,
     "cuCheckpointProcessCheckpoint cuCheckpointProcessGetRestoreThreadId "
     "cuCheckpointProcessGetState cuCheckpointProcessLock cuCheckpointProcessRestore "
     "cuCheckpointProcessUnlock cuCtxDisablePeerAccess cuCtxSetFlags cuCtxSetLimit "
     "cuDevicePrimaryCtxSetFlags cuDevicePrimaryCtxSetFlags_v2 cuFuncSetBlockShape "
     "cuFuncSetSharedSize cuLaunch cuLaunchGrid cuLaunchGridAsync cuLibraryUnload cuMemFree "
     "cuMemcpy2D cuMemcpy2DAsync cuMemcpy2DUnaligned cuMemcpy3D cuMemcpy3DAsync cuMemcpyAtoA "
     "cuMemcpyAtoD cuMemcpyAtoH cuMemcpyAtoHAsync cuMemcpyDtoA cuMemcpyDtoD cuMemcpyDtoDAsync "
     "cuMemcpyDtoH cuMemcpyDtoHAsync cuMemcpyHtoA cuMemcpyHtoAAsync cuMemcpyHtoD "
     "cuMemcpyHtoDAsync cuMemsetD16 cuMemsetD2D16 cuMemsetD2D32 cuMemsetD2D8 cuMemsetD32 "
     "cuMemsetD8 cuParamSetSize cuParamSetTexRef cuParamSetf cuParamSeti "
     "cuParamSetv cuSurfRefSetArray cuTexRefDestroy cuTexRefSetAddress cuTexRefSetAddress2D "
     "cuTexRefSetAddress2D_v2 cuTexRefSetAddress2D_v3 cuTexRefSetAddressMode "
     "cuTexRefSetAddress_v2 cuTexRefSetArray cuTexRefSetBorderColor cuTexRefSetFilterMode "
     "cuTexRefSetFlags cuTexRefSetFormat cuTexRefSetMaxAnisotropy cuTexRefSetMipmapFilterMode "
     "cuTexRefSetMipmapLevelBias cuTexRefSetMipmapLevelClamp cuTexRefSetMipmappedArray"},
    {Role::kLaunch, 8, "cuLaunchKernel"},
    {Role::kLaunchWithAttributes, kNone, "cuLaunchKernelEx"},
    {Role::kFill8, 3, "cuMemsetD8Async"},
    {Role::kFill16, 3, "cuMemsetD16Async"},
    {Role::kFill32, 3, "cuMemsetD32Async"},
    {Role::kCopy, 3, "cuMemcpyAsync cuMemcpyDtoDAsync_v2"},
    {Role::kRecord, 1, "cuEventRecord"},
    {Role::kRecordWithFlags, 1, "cuEventRecordWithFlags"},
    {Role::kWaitForEvent, 0, "cuStreamWaitEvent"},
    {Role::kLaunchGraph, 1, "cuGraphLaunch"},
    {Role::kSynchronizeStream, 0, "cuStreamSynchronize"},
    {Role::kSynchronizeEvent, kNone, "cuEventSynchronize"},
    {Role::kSynchronizeContext, kNone, "cuCtxSynchronize"},
    {Role::kSynchronizeContext, 0, "cuCtxSynchronize_v2"},
    {Role::kQueryStream, 0, "cuStreamQuery"},
    {Role::kQueryEvent, kNone, "cuEventQuery"},
    {Role::kCreateStream, kNone, "cuStreamCreate cuStreamCreateWithPriority"},
    {Role::kChangeStream, 0, "cuStreamCopyAttributes cuStreamSetAttribute"},
    {Role::kDestroyStream, 0, "cuStreamDestroy cuStreamDestroy_v2"},
    {Role::kCreateEvent, kNone, "cuEventCreate"},
    {Role::kDestroyEvent, kNone, "cuEventDestroy cuEventDestroy_v2"},
    {Role::kAllocate, kNone, "cuMemAlloc_v2"},
    {Role::kAllocatePitched, kNone, "cuMemAllocPitch_v2"},
    {Role::kFree, kNone, "cuMemFree_v2"},
    {Role::kFreeOnStream, 1, "cuMemFreeAsync"},
    {Role::kUnloadModule, kNone, "cuModuleUnload"},
    {Role::kQueryFunction, 2,
     "cuFuncGetAttribute cuKernelGetAttribute cuOccupancyMaxPotentialBlockSize "
     "cuOccupancyMaxPotentialBlockSizeWithFlags"},
    {Role::kQueryFunction, 1,
     "cuFuncGetModule cuFuncGetName cuFuncIsLoaded cuKernelGetFunction cuKernelGetLibrary "
     "cuKernelGetName cuOccupancyAvailableDynamicSMemPerBlock "
     "cuOccupancyMaxActiveBlocksPerMultiprocessor "
     "cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags cuOccupancyMaxActiveClusters "
     "cuOccupancyMaxPotentialClusterSize"},
    {Role::kQueryFunction, 0, "cuFuncGetParamInfo cuFuncLoad cuKernelGetParamInfo"},
    {Role::kSetFunction, 2, "cuFuncSetAttribute"},
    {Role::kSetFunction, 1, "cuFuncSetCacheConfig cuFuncSetSharedMemConfig"},
    {Role::kSetKernel, 2, "cuKernelSetAttribute"},
    {Role::kSetKernel, 0, "cuKernelSetCacheConfig"},
    {Role::kBeginCapture, 0,
     "cuStreamBeginCapture cuStreamBeginCaptureToGraph cuStreamBeginCapture_v2"},
    {Role::kEndCapture, 0, "cuStreamEndCapture"},
    {Role::kDestroyContext, kNone, "cuCtxDestroy cuCtxDestroy_v2"},
    {Role::kRetainPrimaryContext, kNone, "cuDevicePrimaryCtxRetain"},
    {Role::kReleasePrimaryContext, kNone, "cuDevicePrimaryCtxRelease cuDevicePrimaryCtxRelease_v2"},
    {Role::kResetPrimaryContext, kNone, "cuDevicePrimaryCtxReset cuDevicePrimaryCtxReset_v2"},
    {Role::kShareContext, kNone, "cuCtxAttach cuCtxDetach cuGreenCtxCreate"},
    {Role::kGetProcAddress, kNone, "cuGetProcAddress cuGetProcAddress_v2"},
};

bool has_word(std::string_view text, std::string_view word) {
  for (size_t at = 0; (at = text.find(word, at)) != std::string_view::npos; ++at) {
    const size_t end = at + word.size();
    if ((at == 0 || text[at - 1] == ' ') && (end == text.size() || text[end] == ' ')) return true;
  }
  return false;
}

}  // namespace

Classification classify(std::string_view name) {
  const bool is_per_thread = name.ends_with("_ptsz") || name.ends_with("_ptds");
  if (is_per_thread) name.remove_suffix(5);
  for (const Group& group : kGroups)
    if (has_word(group.names, name)) return {group.role, group.subject, is_per_thread};
  return {};
}

}  // namespace rill::dropin::cuda
